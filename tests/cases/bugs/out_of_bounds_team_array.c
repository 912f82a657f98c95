// A team's tile is smaller than the team.
// OUTPUT: element 32 of `tile`, past its end
#include <omp.h>
#if FIXED
#define TILE 40
#else
#define TILE 32
#endif

int main(void) {
  int last[2];
#pragma omp target teams num_teams(2) thread_limit(40) map(from: last)
  {
    int tile[TILE];
#pragma omp parallel num_threads(40)
    tile[omp_get_thread_num()] = 5; // BUG: out-of-bounds
    last[omp_get_team_num()] = tile[31];
  }
  return last[1] != 5;
}

// The memory of a team's variable outlasts its scope.
// OUTPUT: a read of `tile` after the end of its life
#include <omp.h>

int main(void) {
  int out[2] = {0};
#pragma omp target teams num_teams(2) thread_limit(8) map(tofrom: out)
  {
    int *last;
    {
      int tile[8];
#pragma omp parallel for
      for (int i = 0; i < 8; i++) tile[i] = i;
      last = &tile[7];
#if FIXED
      out[omp_get_team_num()] = *last;
#endif
    }
#if !FIXED
    out[omp_get_team_num()] = *last; // BUG: use-after-free
#endif
  }
  return out[1] != 7;
}

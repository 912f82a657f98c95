// Each thread reads its neighbour's element, within one warp, where lock-step hides the race.
// OUTPUT: two threads of a team race on element
// OUTPUT: `#pragma omp barrier`
#include <omp.h>

int main(void) {
  int out[16];
#pragma omp target teams num_teams(1) thread_limit(16) map(from: out)
  {
    int tile[16];
#pragma omp parallel num_threads(16)
    {
      int me = omp_get_thread_num();
      tile[me] = me;
#if FIXED
#pragma omp barrier
#endif
      out[me] = tile[15 - me]; // BUG: race
    }
  }
  return out[0] != 15;
}

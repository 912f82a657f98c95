// A team's array starts as garbage, and here that decides a branch.
// OUTPUT: of `seen` is read before it is written, and decides a branch
#include <omp.h>

int main(void) {
  int fresh = 0;
#pragma omp target teams num_teams(2) thread_limit(8) map(tofrom: fresh)
  {
    int seen[8];
#if FIXED
    for (int i = 0; i < 8; i++) seen[i] = 0;
#endif
#pragma omp parallel num_threads(8)
    if (!seen[omp_get_thread_num()]) { // BUG: uninitialized
#pragma omp atomic
      fresh++;
    }
  }
  return fresh != 16;
}

// A thread waits for a flag that nobody raises.
// OUTPUT: the kernel can never end
#include <omp.h>

int main(void) {
  int flag = 0;
#pragma omp target parallel num_threads(2) map(tofrom: flag)
  if (omp_get_thread_num() == 0) {
    for (int seen = 0; !seen;) { _Pragma("omp atomic read") seen = flag; } // BUG: barrier
  } else {
#if FIXED
#pragma omp atomic write
    flag = 1;
#endif
  }
  return !flag;
}

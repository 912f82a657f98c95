// Other threads reach a thread's local, which `-fopenmp-cuda-mode` leaves on its stack.
// FLAGS: -O0 -fopenmp-cuda-mode @ sim
// FLAGS: -O2 -fopenmp-cuda-mode @ sim
// OUTPUT: on the stack of thread 0
// OUTPUT: build without it
#include <omp.h>

int main(void) {
  int out[4], *published = 0;
#pragma omp target parallel num_threads(4) map(from: out) map(to: published)
  {
    int own = 10 + omp_get_thread_num();
    if (own == 10) published = &own;
#pragma omp barrier
    out[omp_get_thread_num()] = *published; // BUG: use-after-free
#pragma omp barrier
  }
  return out[3] != 10;
}

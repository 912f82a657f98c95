// Each region maps the array by itself. Had they overlapped, they would have shared one copy.
// OUTPUT: two kernels race on
#include <unistd.h>

int main(void) {
  int a[64] = {0};
  for (int round = 0; round < 2; round++) {
#if FIXED
#pragma omp target teams distribute parallel for map(tofrom: a) nowait depend(inout: a)
#else
#pragma omp target teams distribute parallel for map(tofrom: a) nowait
#endif
    for (int i = 0; i < 64; i++) a[i] += 1; // BUG: race
    usleep(100000);
  }
#pragma omp taskwait
  return a[63] != 2;
}

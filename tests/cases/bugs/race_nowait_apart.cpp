// The first kernel has long ended when the second starts, but nothing says that it must have.
// OUTPUT: two kernels race on element
#include <unistd.h>

int main() {
  int a[64] = {}, b[64] = {};
#pragma omp target data map(tofrom: a, b)
  {
#pragma omp target teams distribute parallel for nowait depend(out: a)
    for (int i = 0; i < 64; i++) a[i] = i + 1;
    usleep(200000);
#if FIXED
#pragma omp target teams distribute parallel for nowait depend(in: a) depend(out: b)
#else
#pragma omp target teams distribute parallel for nowait depend(out: b)
#endif
    for (int i = 0; i < 64; i++) b[i] = a[i]; // BUG: race
#pragma omp taskwait
  }
  return b[5] != 6;
}

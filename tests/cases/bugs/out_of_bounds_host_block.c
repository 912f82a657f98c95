// The section gives an end where its length belongs.
// OUTPUT: `a[50:n]` goes past the end of the host's allocation
#include <stdlib.h>

int main(void) {
  int n = 100;
  long *a = calloc(n, sizeof *a);
#if FIXED
  a[49] = 33; // Data that looks like the header of a small block.
  long *half = a + 50;
#pragma omp target teams distribute parallel for map(half[0:n - 50])
  for (int i = 0; i < n - 50; i++) half[i] = 1;
#else
#pragma omp target teams distribute parallel for map(a[50:n]) // BUG: out-of-bounds
  for (int i = 50; i < n; i++) a[i] = 1;
#endif
  return a[99] != 1;
}

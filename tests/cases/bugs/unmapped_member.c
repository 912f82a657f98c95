// Mapping a struct copies its pointer, but not what that points to.
// OUTPUT: `v` holds the host pointer
// OUTPUT: map(v.MEMBER[0:LENGTH])
#include <stdlib.h>

int main(void) {
  struct { long n; double *data; } v = {50, calloc(50, sizeof(double))};
#if FIXED
#pragma omp target teams distribute parallel for map(to: v) map(tofrom: v.data[0:v.n])
#else
#pragma omp target teams distribute parallel for map(to: v)
#endif
  for (long i = 0; i < v.n; i++)
    v.data[i] = i; // BUG: unmapped
  return v.data[49] != 49;
}

// One kernel is right whether or not its arrays overlap, and has a faster entry for when they don't.
// PTX: ld.global.nc
// PTX: _overlapping(
#include <assert.h>

enum { N = 64, TERMS = 5 };

static void accumulate(int *sums, const int *terms, int count) {
#pragma omp target teams distribute parallel for
  for (int i = 0; i < N; i++)
    for (int k = 0; k < count; k++) sums[i] += terms[i + k % 2 * N];
}

int main(void) {
  int a[2 * N], b[2 * N];
  for (int i = 0; i < 2 * N; i++) a[i] = b[i] = 1;
#pragma omp target data map(a, b)
  {
    accumulate(a, b, TERMS);
    accumulate(b, b, TERMS);
  }
  for (int i = 0; i < N; i++) assert(a[i] == 6 && b[i] == 14);
}

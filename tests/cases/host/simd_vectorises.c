// Without `simd`, LLVM may not reorder this sum, and so may not vectorise it.
// FLAGS: -O2 -Rpass=loop-vectorize
// WARNING: vectorized loop
#include "check.h"

__attribute__((noinline)) float dot(const float *a, const float *b, int n) {
  float sum = 0;
#pragma omp simd reduction(+ : sum)
  for (int i = 0; i < n; i++) sum += a[i] * b[i];
  return sum;
}

int main(void) {
  static float a[37] = {1, 2, [36] = 3};
  CHECK(dot(a, a, 37) == 14);
  return failures;
}

// Each sine is finished before the next starts, so their coefficients don't fill the registers.
// REGISTERS: 96
#include <assert.h>
#include <math.h>

enum { COUNT = 64 };

static double series(double x) {
  double a = sin(x) * cos(2 * x), b = sin(3 * x) * cos(4 * x), c = sin(5 * x) * cos(6 * x);
  double d = sin(7 * x) * cos(8 * x), e = sin(9 * x) * cos(10 * x), f = sin(11 * x) * cos(12 * x);
  return a + b / 2 + c / 4 + d / 8 + e / 16 + f / 32;
}

int main(void) {
  double sums[COUNT];
#pragma omp target teams distribute parallel for map(from: sums)
  for (int i = 0; i < COUNT; i++) sums[i] = series(i * 0.1);
  for (int i = 0; i < COUNT; i++) assert(fabs(sums[i] - series(i * 0.1)) < 1e-12);
}

// Squares, reciprocals and functions of constants need no library, as on the host.
// FLAGS: -O2
// FLAGS: -O2 -ffast-math -DWHOLE_POWERS
// PTX-NOT: call
// PTX-NOT: ex2
#include <assert.h>
#include <math.h>

enum { COUNT = 64 };

static double formula(double x) {
  double sum = pow(x, 2) + powf((float)x, 2) + pow(x, -1) + pow(x, 0.5);
#ifdef WHOLE_POWERS
  sum += pow(x, 3) + pow(x, -6);
#endif
  return sum * 4 * atan(1.0) + exp(1.0) / log(10.0) + pow(10, 3);
}

int main(void) {
  double results[COUNT];
#pragma omp target teams distribute parallel for map(from: results)
  for (int i = 0; i < COUNT; i++) results[i] = formula(i + 0.5);
  for (int i = 0; i < COUNT; i++) assert(fabs(results[i] / formula(i + 0.5) - 1) < 1e-14);
}

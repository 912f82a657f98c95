// Vectorised exponentials agree with the scalar ones down to the least number, and past it.
// FLAGS: -O2
// FLAGS: -O3 -march=native -fferry-lanes=always
#define _GNU_SOURCE
#include <float.h>
#include <math.h>
#include <stdio.h>

enum { N = 4800 };

#define CHECK(type, function, epsilon, least)                                                      \
  {                                                                                                \
    type x[N], y[N];                                                                               \
    for (int i = 0; i < N; i++) x[i] = 4 - 0.25 * i;                                               \
    x[17] = -INFINITY, x[18] = NAN;                                                                \
    _Pragma("omp target teams distribute parallel for")                                            \
    for (int i = 0; i < N; i++) y[i] = function(x[i]);                                             \
    for (int i = 0; i < N; i++) {                                                                  \
      type want = function(x[i]);                                                                  \
      int is_close = fabs(y[i] - want) <= 8 * epsilon * want + least && !y[i] == !want;            \
      if (isnan(want) ? !isnan(y[i]) : !is_close)                                                  \
        failures += printf(#function "(%g) is %g, not %g\n", x[i], y[i], want);                    \
    }                                                                                              \
  }

int main(void) {
  int failures = 0;
  CHECK(float, expf, FLT_EPSILON, FLT_TRUE_MIN)
  CHECK(float, exp2f, FLT_EPSILON, FLT_TRUE_MIN)
  CHECK(float, exp10f, FLT_EPSILON, FLT_TRUE_MIN)
  CHECK(double, exp, DBL_EPSILON, DBL_TRUE_MIN)
  CHECK(double, exp2, DBL_EPSILON, DBL_TRUE_MIN)
  CHECK(double, exp10, DBL_EPSILON, DBL_TRUE_MIN)
  return failures != 0;
}

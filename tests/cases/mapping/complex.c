// Every function of <complex.h> gives on a device what the host's library gives, also on branch cuts.
#include "check.h"
#include <complex.h>
#include <math.h>

#define FUNCTIONS(X) X(cabs) X(carg) X(cproj) X(csqrt) X(cexp) X(clog) X(csin) X(ccos) X(ctan) X(csinh) \
  X(ccosh) X(ctanh) X(casin) X(cacos) X(catan) X(casinh) X(cacosh) X(catanh)
#define CALL(name) *wide++ = name(z), *narrow++ = name##f(y);
enum { POINTS = 8, RESULTS = 21 };

static void evaluate(double complex z, double complex *wide, float complex *narrow) {
  float complex y = z;
  FUNCTIONS(CALL)
  wide[0] = cpow(z, 1.5 - I), wide[1] = z * (2 - z), wide[2] = (3 + I) / z;
  narrow[0] = cpowf(y, 1.5f - I), narrow[1] = y * (2 - y), narrow[2] = (3 + I) / y;
}

int main(void) {
  double complex points[POINTS] = {0.3 + 0.4 * I, -2 + 3 * I, 1e-9 - 1e-8 * I, -25 - 0.5 * I,
      __builtin_complex(-2., 0.), __builtin_complex(2., -0.), __builtin_complex(-0., 3.), __builtin_complex(0., -3.)};
  double complex wide[POINTS][RESULTS], want_wide[RESULTS], huge = __builtin_complex((double)INFINITY, (double)NAN);
  float complex narrow[POINTS][RESULTS], want_narrow[RESULTS];
  int annex_g = 0;
#pragma omp target map(from: wide, narrow, annex_g)
  {
    for (int i = 0; i < POINTS; i++) evaluate(points[i], wide[i], narrow[i]);
    annex_g = isinf(cabs(huge * points[1])) && points[1] / huge == 0 && isinf(cabs(huge / points[1]));
  }
  CHECK(annex_g);
  for (int i = 0; i < POINTS; i++) {
    evaluate(points[i], want_wide, want_narrow);
    for (int k = 0; k < RESULTS; k++) {
      int before = failures;
      CHECK(cabs(wide[i][k] - want_wide[k]) <= 1e-13 * cabs(want_wide[k]));
      CHECK(cabsf(narrow[i][k] - want_narrow[k]) <= 1e-5 * cabsf(want_narrow[k]));
      if (failures > before) printf("point %d, function %d\n", i, k);
    }
  }
  return failures;
}

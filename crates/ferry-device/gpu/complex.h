/* The complex functions for the type REAL. Infinite operands follow C's Annex G in products,
 * quotients, roots, `cexp` and `clog`. */

#define COMPLEX REAL _Complex
#define MATH(name) NAME(__builtin_##name)

static COMPLEX NAME(make)(REAL x, REAL y) { return __builtin_complex(x, y); }
static COMPLEX NAME(times_i)(COMPLEX z) { return NAME(make)(-__imag__ z, __real__ z); }
static COMPLEX NAME(over_i)(COMPLEX z) { return NAME(make)(__imag__ z, -__real__ z); }

/* 1 for an infinity and otherwise 0, with the number's sign. */
static REAL NAME(direction)(REAL x) { return MATH(copysign)(__builtin_isinf(x) ? 1 : 0, x); }
static REAL NAME(number)(REAL x) { return __builtin_isnan(x) ? MATH(copysign)(0, x) : x; }
static bool NAME(is_infinite)(REAL x, REAL y) { return __builtin_isinf(x) || __builtin_isinf(y); }

COMPLEX HELPER(mul)(REAL a, REAL b, REAL c, REAL d) {
  REAL x = a * c - b * d, y = a * d + b * c;
  if (!__builtin_isnan(x) || !__builtin_isnan(y)) return NAME(make)(x, y);
  bool left = NAME(is_infinite)(a, b), right = NAME(is_infinite)(c, d);
  if (!left && !right && !NAME(is_infinite)(a * c, b * d) && !NAME(is_infinite)(a * d, b * c))
    return NAME(make)(x, y);
  a = left ? NAME(direction)(a) : NAME(number)(a), b = left ? NAME(direction)(b) : NAME(number)(b);
  c = right ? NAME(direction)(c) : NAME(number)(c), d = right ? NAME(direction)(d) : NAME(number)(d);
  return NAME(make)(MATH(inf)() * (a * c - b * d), MATH(inf)() * (a * d + b * c));
}

/* Smith's method, which overflows only where the quotient nearly does. */
COMPLEX HELPER(div)(REAL a, REAL b, REAL c, REAL d) {
  if (c == 0 && d == 0) return NAME(make)(a / c, b / c);
  if (NAME(is_infinite)(c, d) && __builtin_isfinite(a) && __builtin_isfinite(b)) {
    c = NAME(direction)(c), d = NAME(direction)(d);
    return NAME(make)(MATH(copysign)(0, a * c + b * d), MATH(copysign)(0, b * c - a * d));
  }
  if (NAME(is_infinite)(a, b) && __builtin_isfinite(c) && __builtin_isfinite(d)) {
    a = NAME(direction)(a), b = NAME(direction)(b);
    return NAME(make)(MATH(inf)() * (a * c + b * d), MATH(inf)() * (b * c - a * d));
  }
  bool is_flat = MATH(fabs)(c) >= MATH(fabs)(d);
  REAL ratio = is_flat ? d / c : c / d, scale = is_flat ? c + d * ratio : c * ratio + d;
  if (is_flat) return NAME(make)((a + b * ratio) / scale, (b - a * ratio) / scale);
  return NAME(make)((a * ratio + b) / scale, (b * ratio - a) / scale);
}

REAL NAME(creal)(COMPLEX z) { return __real__ z; }
REAL NAME(cimag)(COMPLEX z) { return __imag__ z; }
COMPLEX NAME(conj)(COMPLEX z) { return ~z; }
REAL NAME(cabs)(COMPLEX z) { return MATH(hypot)(__real__ z, __imag__ z); }
REAL NAME(carg)(COMPLEX z) { return MATH(atan2)(__imag__ z, __real__ z); }

COMPLEX NAME(cproj)(COMPLEX z) {
  if (!NAME(is_infinite)(__real__ z, __imag__ z)) return z;
  return NAME(make)(MATH(inf)(), MATH(copysign)(0, __imag__ z));
}

COMPLEX NAME(csqrt)(COMPLEX z) {
  REAL x = __real__ z, y = __imag__ z;
  if (__builtin_isinf(y)) return NAME(make)(MATH(inf)(), y);
  if (x == 0 && y == 0) return NAME(make)(0, y);
  REAL larger = MATH(sqrt)(MATH(fabs)(x) / 2 + MATH(hypot)(x / 2, y / 2));
  REAL smaller = MATH(fabs)(y) / (2 * larger);
  return NAME(make)(x < 0 ? smaller : larger, MATH(copysign)(x < 0 ? larger : smaller, y));
}

COMPLEX NAME(cexp)(COMPLEX z) {
  REAL radius = MATH(exp)(__real__ z), y = __imag__ z;
  if (y == 0) return NAME(make)(radius, y);
  if (radius == 0 && !__builtin_isfinite(y)) return 0;
  return NAME(make)(radius * MATH(cos)(y), radius * MATH(sin)(y));
}

COMPLEX NAME(clog)(COMPLEX z) {
  REAL x = MATH(fabs)(__real__ z), y = MATH(fabs)(__imag__ z), radius = MATH(hypot)(x, y);
  REAL larger = x > y ? x : y, smaller = x > y ? y : x;
  /* Near the unit circle, the radius has lost the digits that its logarithm needs. */
  bool is_near_one = radius > (REAL)0.7 && radius < (REAL)1.4;
  REAL square_less_one = (larger - 1) * (larger + 1) + smaller * smaller;
  return NAME(make)(is_near_one ? MATH(log1p)(square_less_one) / 2 : MATH(log)(radius), NAME(carg)(z));
}

COMPLEX NAME(cpow)(COMPLEX base, COMPLEX exponent) {
  if (base == 0 && (exponent == 0 || __real__ exponent > 0)) return exponent == 0;
  return NAME(cexp)(exponent * NAME(clog)(base));
}

COMPLEX NAME(csinh)(COMPLEX z) {
  REAL x = __real__ z, y = __imag__ z;
  return NAME(make)(MATH(sinh)(x) * MATH(cos)(y), y == 0 ? y : MATH(cosh)(x) * MATH(sin)(y));
}

COMPLEX NAME(ccosh)(COMPLEX z) {
  REAL x = __real__ z, y = __imag__ z;
  REAL sine = y == 0 ? MATH(copysign)(1, x) : MATH(sinh)(x);
  return NAME(make)(MATH(cosh)(x) * MATH(cos)(y), sine * MATH(sin)(y));
}

COMPLEX NAME(ctanh)(COMPLEX z) {
  REAL x = __real__ z, sine = MATH(sin)(__imag__ z), cosine = MATH(cos)(__imag__ z);
  if (MATH(fabs)(x) > 22)
    return NAME(make)(MATH(copysign)(1, x), 4 * sine * cosine * MATH(exp)(-2 * MATH(fabs)(x)));
  REAL growth = MATH(sinh)(x), scale = growth * growth + cosine * cosine;
  return NAME(make)(growth * MATH(cosh)(x) / scale, sine * cosine / scale);
}

/* The inverse functions use Kahan's formulas, which keep the branch cuts and cancel little. */

COMPLEX NAME(casin)(COMPLEX z) {
  COMPLEX less = NAME(csqrt)(1 - z), more = NAME(csqrt)(1 + z);
  return NAME(make)(MATH(atan2)(__real__ z, __real__(less * more)), MATH(asinh)(__imag__(~less * more)));
}

COMPLEX NAME(cacos)(COMPLEX z) {
  COMPLEX less = NAME(csqrt)(1 - z), more = NAME(csqrt)(1 + z);
  return NAME(make)(2 * MATH(atan2)(__real__ less, __real__ more), MATH(asinh)(__imag__(~more * less)));
}

COMPLEX NAME(cacosh)(COMPLEX z) {
  COMPLEX less = NAME(csqrt)(z - 1), more = NAME(csqrt)(z + 1);
  return NAME(make)(MATH(asinh)(__real__(~less * more)), 2 * MATH(atan2)(__imag__ less, __real__ more));
}

COMPLEX NAME(catanh)(COMPLEX z) {
  REAL x = MATH(fabs)(__real__ z), y = __imag__ z;
  REAL real = MATH(log1p)(4 * x / ((1 - x) * (1 - x) + y * y)) / 4;
  return NAME(make)(MATH(copysign)(real, __real__ z), MATH(atan2)(2 * y, (1 - x) * (1 + x) - y * y) / 2);
}

COMPLEX NAME(csin)(COMPLEX z) { return NAME(over_i)(NAME(csinh)(NAME(times_i)(z))); }
COMPLEX NAME(ccos)(COMPLEX z) { return NAME(ccosh)(NAME(times_i)(z)); }
COMPLEX NAME(ctan)(COMPLEX z) { return NAME(over_i)(NAME(ctanh)(NAME(times_i)(z))); }
COMPLEX NAME(casinh)(COMPLEX z) { return NAME(over_i)(NAME(casin)(NAME(times_i)(z))); }
COMPLEX NAME(catan)(COMPLEX z) { return NAME(over_i)(NAME(catanh)(NAME(times_i)(z))); }

#undef COMPLEX
#undef MATH
#undef REAL
#undef NAME
#undef HELPER

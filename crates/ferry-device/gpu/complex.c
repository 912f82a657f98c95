/* Complex arithmetic and <complex.h>. This file is compiled for the host, whose ABI decides how the
 * callers' IR passes complex numbers. */

#define REAL double
#define NAME(name) name
#define HELPER(name) __##name##dc3
#include "complex.h"

#define REAL float
#define NAME(name) name##f
#define HELPER(name) __##name##sc3
#include "complex.h"

// CHECK reports a false condition, and `failures` is the program's exit status.
#include <omp.h>
#include <stdio.h>
static int failures;
#define CHECK(condition) \
  ((condition) ? 0 : (printf("line %d: %s is false\n", __LINE__, #condition), failures++))

// CHECK reports a false condition, and `failures` is the program's exit status.
#include <omp.h>
#include <stdio.h>
static int failures;
#define CHECK(condition) \
  ((condition) ? 0 : (printf("line %d: %s is false\n", __LINE__, #condition), failures++))
#define PRESENT(pointer) (omp_target_is_present(pointer, omp_get_default_device()) != 0)

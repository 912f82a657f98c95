// A table of functions has other addresses on each side, which is no change. Its factor is one.
#include <assert.h>

#pragma omp declare target
static int twice(int x) { return 2 * x; }
static int negate(int x) { return -x; }
struct { int (*function)(int); long factor; } steps[] = {{twice, 1}, {negate, 1}};
#pragma omp end declare target

int main(void) {
  int result = 0;
  steps[1].factor = 5;
#ifdef FIXED
#pragma omp target update to(steps[1].factor)
#endif
#pragma omp target map(from: result)
  {
    result = steps[1].function(steps[0].function(3));
    result *= steps[1].factor; // BUG: stale
  }
  assert(result < 0);
}

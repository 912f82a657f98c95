// Target tasks that nothing awaits still run before the program ends.
// OUTPUT: step 0
// OUTPUT: step 19
#include <stdio.h>

static int order;

int main(void) {
  for (int step = 0; step < 20; step++) {
#pragma omp target nowait depend(inout: order)
    printf("step %d\n", step);
  }
  return 0;
}

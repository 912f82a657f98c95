// A kernel reads a block that it has freed.
// OUTPUT: freed here
#include <stdlib.h>

int main(void) {
  int out = 0;
#pragma omp target map(from: out)
  {
    int *block = malloc(2 * sizeof *block);
    block[1] = 4;
#if !FIXED
    free(block);
#endif
    out = block[1]; // BUG: use-after-free
#if FIXED
    free(block);
#endif
  }
  return out != 4;
}

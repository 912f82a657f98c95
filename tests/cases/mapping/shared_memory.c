// Under `unified_shared_memory` a kernel reaches the heap, and any global from any function.
// DEVICES: cpu sim
#include "check.h"
#include <stdlib.h>
#pragma omp requires unified_shared_memory

static int calls;
static int count(void) { return ++calls; }

int main(void) {
  int *heap = calloc(2, sizeof *heap);
  calls = 4;
#pragma omp target
  heap[1] = count();
  CHECK(heap[1] == 5 && calls == 5 && omp_target_is_accessible(heap, 8, omp_get_default_device()));
  free(heap);
  return failures;
}

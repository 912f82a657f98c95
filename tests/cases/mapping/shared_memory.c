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

  int device = omp_get_default_device(), *own = omp_target_alloc(2 * sizeof *own, device);
  omp_target_memcpy(own, heap, 2 * sizeof *own, 0, 0, device, omp_get_initial_device());
  own[0] = 2;
#pragma omp target
  own[1] *= own[0];
  CHECK(own[1] == 10);
  omp_target_free(own, device);
  free(heap);
  return failures;
}

// A section that the host aligned stays aligned, whatever its array's alignment.
#include <assert.h>
#include <stdint.h>

_Alignas(256) static char storage[4096];

int main(void) {
  for (int start = 0; start < 64; start += 8)
    for (int alignment = 64; alignment <= 256; alignment *= 2) {
      char *array = storage + start;
      int first = alignment - start, offset = -1;
#pragma omp target map(to: array[first:1024]) map(from: offset)
      offset = (uintptr_t)&array[first] % alignment;
      assert(offset == 0);
    }
}

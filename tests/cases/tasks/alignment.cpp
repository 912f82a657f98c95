// A task's copies have the alignment that their variables ask for, and constants stay constants.
#include "../host/check.h"
#include <array>
#include <cstdint>

__attribute__((noinline)) static bool is_aligned(const void *address, unsigned bytes) {
  const void *volatile hidden = address;
  return reinterpret_cast<std::uintptr_t>(hidden) % bytes == 0;
}

template <class T> void constants(T *sum) {
  constexpr T weights[3] = {1, 2, 3}, scale = 2;
  constexpr std::array<int, 2> shape = {4, 5};
#pragma omp task
  {
    static_assert(weights[1] == 2 && scale == 2 && shape[1] == 5);
    for (int i = 0; i < 3; i++) *sum += scale * weights[i];
  }
#pragma omp taskwait
#pragma omp parallel firstprivate(weights, shape) num_threads(1)
  *sum += std::integral_constant<int, shape[0] + int(weights[0])>::value;
#pragma omp target map(sum[:1])
  *sum += shape[int(*sum) % 2];
}

int main() {
  char before = 1;
  alignas(256) float block[3] = {1, 2, 3};
  alignas(128) int scalar = 4;
#pragma omp parallel num_threads(2)
#pragma omp single
  for (int round = 0; round < 8; round++) {
#pragma omp task firstprivate(before, block, scalar)
    {
      CHECK(is_aligned(block, 256) && is_aligned(&scalar, 128) && block[2] + before == scalar);
#pragma omp task
      CHECK(is_aligned(block, 256) && block[2] == 3);
#pragma omp parallel private(block) num_threads(1)
      CHECK(is_aligned(block, 256));
    }
  }
  double sum = 0;
  constants(&sum);
  CHECK(sum == 22);
  return failures;
}

// Two arrays that are never alive together share their bytes, and keep their alignment.
// FLAGS: -O0 @ sim
// FLAGS: -O2 @ sim cuda
// EXPLAIN: is in shared memory
// EXPLAIN: is in shared memory
// EXPLAIN-NOT: record
#include <assert.h>
#include <stdint.h>

enum { N = 8000 };

int main(void) {
  int first, aligned;
  float second;
#pragma omp target map(from: first, second, aligned)
  {
    {
      int numbers[N];
#pragma omp parallel for
      for (int i = 0; i < N; i++) numbers[i] = i;
      first = numbers[N - 1];
    }
    {
      _Alignas(128) float reals[N - 1];
#pragma omp parallel for
      for (int i = 0; i < N - 1; i++) reals[i] = 0.5f * i;
      volatile uintptr_t address = (uintptr_t)reals;
      second = reals[5], aligned = address % 128 == 0;
    }
  }
  assert(first == N - 1 && second == 2.5f && aligned);
}

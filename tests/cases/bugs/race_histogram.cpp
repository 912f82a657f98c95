// Iterations add to the same bins.
// OUTPUT: `#pragma omp atomic`
#include <array>

int main() {
  std::array<int, 4> storage{};
  int *bins = storage.data();
#pragma omp target teams distribute parallel for map(bins[0:4])
  for (int i = 0; i < 400; i++) {
#if FIXED
#pragma omp atomic
#endif
    bins[i % 4] += 1; // BUG: race
  }
  return storage[3] != 100;
}

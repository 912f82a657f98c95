// A construct may refer to the constants of the lambda that it ends.
#include <algorithm>
#include <array>
#include <cassert>

template <int Size> void fill(int *values) {
  [&](auto first) {
    constexpr int size = Size, weights[2] = {1, 2};
    const int step = sizeof(first);
#pragma omp target teams distribute parallel for map(values[:size]) firstprivate(step)
    for (int i = 0; i < size; i++)
      values[i] = first + weights[i % 2] * step + std::array<int, size>().size();
  }(short(1));
}

int main() {
  int values[4] = {};
  [&] {
    const int limit = 2;
#pragma omp parallel for
    for (int i = 0; i < 4; i++)
      values[i] = std::min(limit, i);
  }();
  assert(values[1] == 1 && values[3] == 2);
  [&] {
    const int count = 2;
#pragma omp target map(values[:count])
    values[1] = std::max(count, 1);
  }();
  assert(values[1] == 2);
  fill<4>(values);
  assert(values[2] == 7 && values[3] == 9);
}

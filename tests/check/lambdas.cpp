// Two kernels of one directive. The second overruns a member through `operator[]`.
#include <array>

struct Cell {
  std::array<double, 3> momentum;
  double energy;
};

template <class Body> void for_each(int count, Body body) {
#pragma omp target teams distribute parallel for
  for (int i = 0; i < count; i++) body(i);
}

int main() {
  Cell cell{};
  for_each(3, [&](int axis) { cell.momentum[axis] = 1; });
  for_each(4, [&](int axis) { cell.momentum[axis] = 2; });
}

// Which variable a name means, and what its copies keep of it.
#include "check.h"

template <int D> struct Grid { static int cells; };
template <int D> int Grid<D>::cells = D;

int main() {
  int other = 0;
#pragma omp parallel firstprivate(Grid<2>::cells) num_threads(1)
  other = 10 * ++Grid<2>::cells + Grid<3>::cells;
  CHECK(other == 33 && Grid<2>::cells == 2);

  alignas(256) float fresh[3], copied[3] = {1, 2, 3}, sum = 0;
  int misaligned = 0;
#pragma omp parallel private(fresh) firstprivate(copied) reduction(+: sum, misaligned) num_threads(3)
  {
    const void *addresses[] = {fresh, copied, &sum};
    for (volatile auto address : addresses) misaligned += (uintptr_t)address % 256 != 0;
    sum += copied[2];
  }
  CHECK(misaligned == 0 && sum == 9);

  int shared[4] = {}, own = 5;
#pragma omp parallel num_threads(2)
#pragma omp single
  [&, own]() mutable {
#pragma omp taskloop
    for (int i = 0; i < 4; i++) shared[i] = i + 1, own = 0;
    shared[0] = own;
  }();
  CHECK(shared[0] == 5 && shared[3] == 4);
  return failures;
}

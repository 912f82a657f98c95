// A template's parameter in a reduction may be an array, and `auto` may hide an array's bounds.
// FLAGS: -O0 -Wno-vla-cxx-extension
// FLAGS: -O2 -Wno-vla-cxx-extension
#include "check.h"
#include <complex>

template <class T, class F> void accumulate(T &total, F add) {
#pragma omp parallel for simd reduction(+: total)
  for (int i = 0; i < 64; i++) add(total, i);
#pragma omp taskloop simd reduction(+: total)
  for (int i = 0; i < 64; i++) add(total, i);
#pragma omp target teams distribute parallel for reduction(+: total) num_teams(2) thread_limit(4)
  for (int i = 0; i < 64; i++) add(total, i);
}

template <class T> void multiply(T *rows) {
#pragma omp parallel reduction(*: rows[0:2]) num_threads(3)
  rows[1][1] *= 2;
}

int main(int argc, char **) {
  int bins[2][2] = {}, scalar = 0;
  std::complex<double> number;
  accumulate(bins, [](auto &to, int i) { to[i % 2][1]++; });
  accumulate(scalar, [](int &to, int) { to++; });
  accumulate(number, [](auto &to, int) { to += 1; });
  CHECK(bins[0][0] == 0 && bins[1][1] == 96 && scalar == 192 && number.real() == 192);
  multiply(bins);
  CHECK(bins[0][1] == 96 && bins[1][1] == 768);

  double grid[argc + 1][argc + 2];
  auto rows = grid;
  unsigned long size = 0;
#pragma omp parallel num_threads(1)
  size = sizeof *rows;
  CHECK(size == 24);
  return failures;
}

// A range's variant is found whatever stands around its name.
#include "check.h"
#include <array>
#include <type_traits>

constexpr int components(int dimensions) { return dimensions + 2; }
template <class Signature> struct Callback {
  int number;
};
constexpr double rows[2][3] = {{0}, {1}};

template <int D> std::array<int, components(D)> flux() { return {0}; }
template <int N, std::enable_if_t<N < 2 && components(N) == 3, int> = 0> int small() { return 0; }
Callback<double(double)> callback() { return {0}; }
const double (*row(int))[3] { return rows; }
int(larger)(int, int) { return 0; }

#pragma omp begin declare variant match(device = {kind(nohost)})
template <int D> std::array<int, components(D)> flux() { return {1}; }
template <int N, std::enable_if_t<N < 2 && components(N) == 3, int> = 0> int small() { return 1; }
Callback<double(double)> callback() { return {1}; }
const double (*row(int index))[3] { return rows + index; }
int(larger)(int, int) { return 1; }
#pragma omp end declare variant

static int count() { return flux<2>()[0] + small<1>() + callback().number + (*row(1))[0] + larger(1, 2); }

int main() {
  int on_device = 0;
#pragma omp target map(from: on_device)
  on_device = count();
  CHECK(on_device == 5 && count() == 0);
  return failures;
}

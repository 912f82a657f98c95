// What generic code takes as `F &&` may be a function, and a lambda may hold a copy of its object.
// FLAGS: -O0 -g
// FLAGS: -O2
// DEVICES: cpu sim cuda host
#include "check.h"
#include <utility>

static int square(int x) { return x * x; }

template <class F> int total(F &&f, int n) {
  int sum = 0;
#pragma omp target teams distribute parallel for reduction(+: sum)
  for (int i = 0; i < n; i++) sum += std::forward<F>(f)(i);
  return sum;
}

static int once(int (&f)(int)) {
  int result;
#pragma omp target map(from: result) firstprivate(f)
  result = f(5);
  return result;
}

struct Model {
  int scale = 3, *data = nullptr;
  int scaled(int x) const { return scale * x; }
  auto snapshot() {
    return [*this](int n) {
      int sum = 0;
#pragma omp target teams distribute parallel for reduction(+: sum) map(to: data[0:n])
      for (int i = 0; i < n; i++) sum += scaled(data[i]) + this->scale + (*this).scaled(0);
#pragma omp parallel num_threads(2) firstprivate(scale)
#pragma omp single
#pragma omp task shared(sum)
      sum += scale + data[0];
      return sum;
    };
  }
};

int main() {
  int offset = 1, data[2] = {1, 2};
  auto shifted = [=](int x) { return x + offset; };
  CHECK(total(square, 4) == 14 && total(&square, 4) == 14 && total(shifted, 4) == 10);
  CHECK(once(square) == 25);

  Model model{3, data};
  const auto snapshot = model.snapshot();
  model.scale = 0;
  CHECK(snapshot(2) == 19);
  return failures;
}

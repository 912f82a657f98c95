// Names that only an instantiation resolves follow the rules of implicit mapping.
// FLAGS: -O0 -g
// FLAGS: -O2
// DEVICES: cpu sim cuda host
#include "check.h"

template <class T> T factor = T(3);
template <class T> T table[4] = {1, 2, 3, 4};
template <class T> constexpr T half = T(1) / 2;

template <class T> struct Base {
  T sum = 0, offset = 10, *data = nullptr;
  static inline T calls = 7, *shared = nullptr;
  static constexpr int width = 4;
  enum { rows = 2 };
  T twice(T value) const { return 2 * value + offset; }
};

template <class T> struct Derived : Base<T> {
  using B = Base<T>;
  T own = 100;

  void only_base(T *values) {
    B::data = values;
#pragma omp target data map(values[0:4])
#pragma omp target teams distribute parallel for
    for (int i = 0; i < B::width; i++) B::data[i] = B::twice(i) + Base<T>::calls + int(B::rows);
  }
  void with_own_member() {
#pragma omp target
    B::sum = own + B::offset;
  }
  void listed(int n) {
    B::sum = 0;
#pragma omp target teams distribute parallel for map(to: B::data[0:n]) reduction(+: B::sum)
    for (int i = 0; i < n; i++) B::sum += B::data[i];
  }
};

template <class T> void statics() {
  T result = 0, values[2] = {5, 6}, *start = values;
  Base<T> object;
  factor<T> = 4;
  Base<T>::shared = values;
#pragma omp target data map(to: start[0:2])
#pragma omp target map(result)
  {
    result = factor<T> * half<T> + table<T>[2] + object.calls + Base<T>::shared[1];
    table<T>[0] = 9;
    factor<T> = 0;
  }
  CHECK(result == 18 && table<T>[0] == 9 && factor<T> == 4);
#pragma omp target map(factor<T>, object.calls) map(to: table<T>[1:2])
  factor<T> = ++object.calls, table<T>[1] = 0;
  CHECK((omp_get_num_devices() == 0 || table<T>[1] == 2) && factor<T> == 8 && Base<T>::calls == 8);
#pragma omp target defaultmap(tofrom: scalar)
  Base<T>::calls = 7;
  CHECK(Base<T>::calls == 7);
}

int main() {
  double values[4] = {};
  Derived<double> derived;
  derived.only_base(values);
  CHECK(values[0] == 19 && values[3] == 25 && derived.data == values);
  derived.with_own_member();
  CHECK(derived.sum == 110);
  derived.listed(4);
  CHECK(derived.sum == 88);
  statics<float>();

  int result = 0;
  Base<int> object;
#pragma omp target map(result)
  result = factor<int> + object.calls;
#pragma omp parallel firstprivate(factor<int>) num_threads(2)
  factor<int> = 0;
  CHECK(result == 10 && factor<int> == 3);
  return failures;
}

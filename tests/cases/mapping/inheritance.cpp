// Members of bases, references, bit-fields and `this`, also from lambdas inside member functions.
#include "check.h"
#include <vector>

struct Base {
  double *data = nullptr, &total;
  int size = 8;
  static inline int factor = 3;
  explicit Base(double &total) : total(total) {}
};
template <class T> struct Dependent { T *items, count = 4; };

template <class T> struct Derived : Base, Dependent<T> {
  std::vector<double> store = std::vector<double>(8, 1.);
  unsigned bits : 3 = 2;
  double table[4][4];
  using Base::Base;

  void read() const {
    double sum = 0;
#pragma omp target teams distribute parallel for map(to: data[:size]) reduction(+: sum)
    for (int i = 0; i < size; i++) sum += data[i] * factor + bits;
    CHECK(sum == 40);
  }
  void write() {
#pragma omp target map(this->items[:this->count], total) map(from: table[1:2][0:4])
    {
      this->items[3] = ++total;
      for (int i = 0; i < 8; i++) table[1 + i / 4][i % 4] = i;
    }
    CHECK(this->items[3] == 2 && total == 2 && table[2][3] == 7);
  }
  void lambdas() {
    auto set = [this](int i) { data[i] = i; };
#pragma omp target data map(this[:1], data[:size])
#pragma omp target teams distribute parallel for
    for (int i = 0; i < size; i++) set(i);
    [=, *this]() mutable {
#pragma omp target map(data[:size])
      data[0] = size;
    }();
    CHECK(store[5] == 5 && store[0] == 8);
  }
  void device_pointer() {
#pragma omp target data map(store.data()[:8]) use_device_ptr(data)
    {
      CHECK(data != store.data());
#pragma omp target is_device_ptr(data)
      data[2] = 9;
    }
    CHECK(store[2] == 9);
  }
};

int main() {
  double total = 1;
  int items[4] = {};
  Derived<int> object(total);
  object.data = object.store.data(), object.items = items;
  object.read();
  object.write();
  object.lambdas();
  object.device_pointer();
  return failures;
}

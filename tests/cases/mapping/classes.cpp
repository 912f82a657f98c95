// Members, packs, closures, and implicit mapping that only an instantiation decides.
#include "check.h"

template <class T> struct Vector {
  T *data;
  int size, calls = 0;
  static constexpr int step = 2;
  Vector(T *data, int size) : data(data), size(size) {
#pragma omp target enter data map(to: data[0:size])
  }
  ~Vector() {
#pragma omp target exit data map(from: this->data[0:size])
  }
  T &at(int i) { return data[i]; }
  void scale() {
#pragma omp target teams distribute parallel for
    for (int i = 0; i < size; i++) data[i] *= step;
  }
  void count() {
#pragma omp target map(to: size) map(calls)
    { calls += size; size = 0; }
#pragma omp target map(data[0:size])
    at(0) += ++calls;
  }
};

template <class T> int first(T value) {
  int got = 0;
#pragma omp target map(got)
  got = value[0]++;
  return got;
}
struct Box { int item; int &operator[](int) { return item; } };

static int value_of(int value) { return value; }
static int value_of(Box &box) { return box.item; }
static int value_of(int *pointer) { return *pointer; }
template <class... Parts> int total(Parts... parts) {
  int got = 0;
#pragma omp target map(got)
  got = (value_of(parts) + ...);
  return got;
}

template <class Body> void forall(int n, const Body &body) {
#pragma omp target teams distribute parallel for
  for (int i = 0; i < n; i++) body(i);
}

int main() {
  int store[3] = {1, 2, 3};
  {
    Vector<int> vector(store, 3);
    vector.scale();
    vector.count();
    CHECK(vector.size == 3 && vector.calls == 4 && store[0] == 1);
  }
  CHECK(store[0] == 6 && store[2] == 6);

  int *pointer = store, local[3] = {}, offset = 5;
#pragma omp target data map(store)
  {
    CHECK(first(pointer) == 6 && first(Box{4}) == 4);
    CHECK(total(1, Box{20}, pointer, 300) == 328);
    auto inner = [&](int i) { return pointer[i] + offset; };
    forall(3, [&](int i) { local[i] = inner(i); });
  }
  CHECK(local[0] == 12 && local[1] == 9 && pointer == store);
  return failures;
}

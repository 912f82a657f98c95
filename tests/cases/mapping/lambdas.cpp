// However a lambda gets to a kernel, its pointers are the device's. A small one travels as parameters.
// ENV: FERRY_LOG=1
// OUTPUT-NOT: `implicit`
// OUTPUT-NOT: `copied`
// OUTPUT: `mapped`
#include "check.h"
#include <array>

template <class Body> void implicitly(const Body &implicit) {
#pragma omp target teams distribute parallel for
  for (int i = 0; i < 8; i++) implicit(i);
}
template <class Body> void as_firstprivate(Body copied) {
#pragma omp target teams distribute parallel for firstprivate(copied)
  for (int i = 0; i < 8; i++) copied(i);
}
template <class Body> void by_map(Body &&mapped) {
#pragma omp target teams distribute parallel for map(to: mapped)
  for (int i = 0; i < 8; i++) mapped(i);
}

struct View {
  double *data;
  double &operator()(int i) const { return data[i]; }
};

int main() {
  double store[8] = {}, *data = store;
  char step = 2;
  View view = {data};
  std::array<int, 300> large = {5};
#pragma omp target data map(data[:8])
  {
    implicitly([=](int i) { data[i] += step; });
    implicitly([=](int i) { view(i) += step; });
    as_firstprivate([=](int i) { data[i] += step; });
    by_map([=](int i) { data[i] += step; });
    by_map([&](int i) { data[i] += step; });
    auto oversized = [=](int i) { data[i] += large[0]; };
#pragma omp target
    oversized(7);
  }
  CHECK(store[0] == 10 && store[7] == 15);
  return failures;
}

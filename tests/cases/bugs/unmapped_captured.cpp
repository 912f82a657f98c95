// OUTPUT: host memory through a pointer captured by `body`
#include <vector>

template <class Body> void for_each(int n, Body body) {
#pragma omp target teams distribute parallel for
  for (int i = 0; i < n; i++) body(i);
}

int main() {
  std::vector<double> x(64);
  double *p = x.data();
#if FIXED
#pragma omp target data map(tofrom: p[0:64])
#endif
  for_each(64, [=](int i) { p[i] = i; }); // BUG: unmapped
  return x[0] != 0;
}

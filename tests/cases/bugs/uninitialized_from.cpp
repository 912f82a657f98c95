// `from` copies nothing in, so there is nothing to add to.
// OUTPUT: reaches the host in `total[0:n]`
// OUTPUT: use `map(to: total[0:n])` or `tofrom`
#include <vector>

int main() {
  const int n = 70;
  std::vector<double> totals(n, 1);
  double *total = totals.data();
#if FIXED
#pragma omp target teams distribute parallel for map(tofrom: total[0:n])
#else
#pragma omp target teams distribute parallel for map(from: total[0:n])
#endif
  for (int i = 0; i < n; i++)
    total[i] += i; // BUG: uninitialized
  return totals[69] != 70;
}

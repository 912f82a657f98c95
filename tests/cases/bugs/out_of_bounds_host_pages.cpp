// The section counts bytes, in a block that is large enough to have pages of its own.
// OUTPUT: goes past the end of the host's allocation
#include <vector>

int main() {
  std::vector<double> values(100000, 1);
  double *a = values.data(), last = 0;
#if FIXED
#pragma omp target map(to: a[0:values.size()]) map(from: last)
#else
#pragma omp target map(from: a[0:values.size() * sizeof *a], last) // BUG: out-of-bounds
#endif
  last = a[99999];
  return last != 1;
}

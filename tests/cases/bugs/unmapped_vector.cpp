// A vector's elements are on the host's heap.
// OUTPUT: host memory through `values`
// OUTPUT: add `map(values[0:LENGTH])`
#include <vector>

template <class T> void twice(std::vector<T> &vector) {
  T *values = vector.data();
  const int n = vector.size();
#if FIXED
#pragma omp target teams distribute parallel for map(values[0:n])
#else
#pragma omp target teams distribute parallel for
#endif
  for (int i = 0; i < n; i++)
    values[i] *= 2; // BUG: unmapped
}

int main() {
  std::vector<float> vector(40, 1);
  twice(vector);
  return vector[39] != 2;
}

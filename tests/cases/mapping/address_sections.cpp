// A section of a variable's address maps that variable, which is then no `firstprivate`.
#include "check.h"

template <class T> void fill(T &first, int n) {
#pragma omp target teams distribute parallel for map(from: (&first)[0:n])
  for (int i = 0; i < n; i++) (&first)[i] = i + 1;
}

static void scale(double &first, int n) {
#pragma omp target map((&first)[:n])
  for (int i = 0; i < n; i++) (&first)[i] *= 2;
}

int main() {
  double values[5];
  fill(values[0], 5);
  scale(values[1], 3);
  CHECK(values[0] == 1 && values[1] == 4 && values[3] == 8 && values[4] == 5);

  int plain = 1, *pointer = &plain;
#pragma omp target map((&plain)[0:1], ( & pointer )[:1])
  {
    plain = 2;
    pointer = nullptr;
  }
  CHECK(plain == 2 && !pointer);

  // Clang folds this reference into the array and an offset, in each kernel.
  static int table[8];
  int &entry = table[5];
#pragma omp target
  table[1] = 1;
#pragma omp target map((&entry)[:2])
  (&entry)[1] = entry = 2;
#pragma omp target map(entry)
  entry += 2;
  CHECK(table[1] == 1 && table[5] == 4 && table[6] == 2);
  return failures;
}

// Kernels that look as if a value could be copied, or a loop could be the grid, but aren't.
#include <assert.h>
#include <omp.h>
#include <stdint.h>

enum { N = 700 };

static void relax(double *out, const double *in, double *seen) {
#pragma omp parallel num_threads(4)
  {
#pragma omp single
    *out = 5;
    seen[omp_get_thread_num()] = *in;
  }
}

static int count_to(int n) {
  static int sum;
#pragma omp single
  sum = 0;
#pragma omp for reduction(+: sum)
  for (int i = 0; i < n; i++) sum++;
  return sum;
}

int main(int argc, char **argv) {
  (void)argv;
  const unsigned long none = argc - 1;
  double a[N], seen[4];
#pragma omp target map(from: seen)
  {
    double x = 1;
    relax(&x, &x, seen);
  }
  assert(seen[0] == 5 && seen[3] == 5);

  for (int i = 0; i < N; i++) a[i] = 4;
#pragma omp target
  {
    const double pivot = a[0];
#pragma omp parallel for
    for (int i = 0; i < N; i++) a[i] /= pivot;
  }
#pragma omp target
  if (none > 0) {
#pragma omp parallel for
    for (unsigned long i = 0; i < none - 1; i++) a[i] = 0;
  }
#pragma omp target parallel for thread_limit(1)
  for (int i = 1; i < N; i++) a[i] += a[i - 1];
  assert(a[N - 1] == N);

  int flag = 0, counts[64];
#pragma omp target teams map(tofrom: flag)
  {
#pragma omp atomic write
    flag = 1;
#pragma omp distribute
    for (unsigned long i = 0; i < none; i++) a[i] = 0;
  }
  assert(flag == 1);

#pragma omp target
  {
    double pair[2] = {0};
    volatile uintptr_t distance = (uintptr_t)pair - (uintptr_t)a;
#pragma omp parallel num_threads(2)
    ((double *)((uintptr_t)a + distance))[omp_get_thread_num()] = 7;
    seen[0] = pair[0] + pair[1];
  }
  assert(seen[0] == 14);

#pragma omp target parallel num_threads(64) map(from: counts)
  if (omp_get_thread_num() % 2) counts[omp_get_thread_num()] = count_to(9);
  else counts[omp_get_thread_num()] = -count_to(9);
  assert(counts[0] == -9 && counts[63] == 9);
}

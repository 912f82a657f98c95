// DEVICES: cpu sim cuda host
#include <assert.h>

static int fibonacci(int n) {
  int a, b;
  if (n < 2) return n;
#pragma omp task shared(a)
  a = fibonacci(n - 1);
#pragma omp task shared(b)
  b = fibonacci(n - 2);
#pragma omp taskwait
  return a + b;
}

int main(void) {
  int cells[32] = {0}, sum = 0, number = 0;
#pragma omp target parallel num_threads(4) map(tofrom: cells, sum, number)
#pragma omp single
  {
    int pair[2] = {1, 2};
#pragma omp task depend(iterator(k = 0:32), out: cells[k])
    for (int i = 0; i < 32; i++) cells[i] = i * pair[1] + 0 * pair[0]++;
#pragma omp task depend(in: cells[0])
    number = fibonacci(cells[4]);
#pragma omp taskwait
#pragma omp taskloop reduction(+: sum) grainsize(5)
    for (int i = 0; i < 32; i++) sum += cells[i] + pair[0];
  }
  assert(number == 21 && sum == 32 * 32);
}

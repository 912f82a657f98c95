// Without `teams`, a loop whose threads can't tell still fills the whole device.
// EXPLAIN: one thread for each iteration
// EXPLAIN: iterations spread over all threads
#include <assert.h>

int main(void) {
  int squares[3000];
  long sum = 0;
#pragma omp target parallel for map(from: squares)
  for (int i = 0; i < 3000; i++) squares[i] = i * i;
#pragma omp target parallel for reduction(+: sum) map(to: squares)
  for (int i = 0; i < 3000; i++) sum += squares[i];
  assert(sum == 2999L * 3000 * 5999 / 6);
}

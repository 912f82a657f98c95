// Directives that are spelt as C++ attributes.
#include "check.h"

int table[2] = {1, 2};
[[omp::directive(declare target enter(table))]];

int main() {
  int sum = 0, threads = 0;
  [[omp::sequence(directive(target map(sum)), omp::directive(parallel for, reduction(+: sum)))]]
  for (int i = 0; i < 10; i++) sum += table[i % 2];
  [[using omp: directive(parallel num_threads(2))]] {
    [[omp::directive(atomic)]] threads++;
    [[omp::directive(barrier)]];
  }
  CHECK(sum == 15 && threads == 2 && PRESENT(table));
  return failures;
}

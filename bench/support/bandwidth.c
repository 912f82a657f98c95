/* Reads SIZE bytes on all host threads, with next to no arithmetic: the memory's own speed. */
#include "../bench.h"

static uint64_t sum(long n, const uint64_t *low, const uint64_t *high) {
  uint64_t total = 0;
#pragma omp parallel for simd reduction(+ : total)
  for (long i = 0; i < n; i++) total += low[i] + high[i];
  return total;
}

int main(int argc, char **argv) {
  Bench bench = bench_start("bandwidth", 1L << 30, 1L << 40, argc, argv);
  const long n = bench.size / 16;
  uint64_t *words = BENCH_NEW(uint64_t, 2 * n), total = 0;
#pragma omp parallel for
  for (long i = 0; i < n; i++) words[i] = words[n + i] = 1;
  BENCH_TIME(bench, total += sum(n, words, words + n));
  bench_check(&bench, 0, total, 2.0 * n * (bench.reps + 1), 0);
  free(words);
  return bench_finish(&bench);
}

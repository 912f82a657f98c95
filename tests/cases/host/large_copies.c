// Private copies that are larger than any thread's stack.
// FLAGS: -O0 -g
// FLAGS: -O2
#include "check.h"
#include <stdlib.h>

enum { COUNT = 3 << 20 };
static int whole[COUNT];

static void count(int *bins, int n) {
#pragma omp for reduction(+: bins[:n])
  for (int i = 0; i < 8; i++) bins[n - 1 - i % 2]++;
}

int main(void) {
  int *bins = calloc(COUNT, sizeof *bins);
#pragma omp parallel num_threads(2)
  for (int shift = 0; shift <= 20; shift += 10) count(bins, 3 << shift);
  CHECK(bins[2] == 4 && bins[3071] == 4 && bins[COUNT - 1] == 4 && bins[0] == 0);

#pragma omp parallel reduction(+: whole) reduction(max: bins[1:COUNT - 1]) num_threads(2)
  whole[COUNT - 1]++, bins[1] = 9;
  CHECK(whole[COUNT - 1] == 2 && bins[1] == 9);

#pragma omp parallel firstprivate(whole) num_threads(2)
  CHECK(whole[COUNT - 1]++ == 2);
  free(bins);
  return failures;
}

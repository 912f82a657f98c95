// An array leaves the stack when counters index it through a constant table or bit arithmetic.
// PTX-NOT: .local
#include <assert.h>

enum { DIRECTIONS = 16, COUNT = 64 };

static unsigned stir(unsigned x) {
  for (int round = 0; round < 16; round++) x = (x ^ x >> 7) * 2654435761u + round;
  return x;
}

static unsigned bounce(unsigned seed, int steps) {
  const int opposite[DIRECTIONS] = {0, 3, 4, 1, 2, 7, 8, 5, 6, 15, 14, 13, 12, 11, 10, 9};
  unsigned flow[DIRECTIONS], sum = 0;
  for (int i = 0; i < DIRECTIONS; i++) flow[i] = seed + i;
  for (int step = 0; step < steps; step++)
    for (int i = 0; i < DIRECTIONS; i++) flow[opposite[i]] += stir(flow[i ^ 5]);
  for (int i = 0; i < DIRECTIONS; i++) sum = sum * 31 + flow[i];
  return sum;
}

int main(void) {
  unsigned sums[COUNT];
#pragma omp target teams distribute parallel for map(from: sums)
  for (int i = 0; i < COUNT; i++) sums[i] = bounce(i, i % 3);
  for (int i = 0; i < COUNT; i++) assert(sums[i] == bounce(i, i % 3));
}

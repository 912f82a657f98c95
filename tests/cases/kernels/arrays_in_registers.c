// Small matrices that only loop counters index leave the stack.
// PTX-NOT: .local
#include <assert.h>

enum { N = 5, COUNT = 64 };

static int trace_of_power(int seed, int steps) {
  int base[N * N], power[N * N], next[N * N];
  for (int i = 0; i < N * N; i++) base[i] = (seed + i * i) % 3 - 1;
  for (int i = 0; i < N * N; i++) power[i] = base[i];
  for (int step = 0; step < steps; step++) {
    for (int i = 0; i < N; i++)
      for (int j = 0; j < N; j++) {
        int sum = 0;
        for (int k = 0; k < N; k++) sum += power[i * N + k] * base[k * N + j];
        next[i * N + j] = sum % 1009;
      }
    for (int i = 0; i < N * N; i++) power[i] = next[i];
  }
  int trace = 0;
  for (int i = 0; i < N; i++) trace += power[i * N + i];
  return trace;
}

int main(void) {
  int traces[COUNT];
#pragma omp target teams distribute parallel for map(from: traces)
  for (int i = 0; i < COUNT; i++) traces[i] = trace_of_power(i, i % 7);
  for (int i = 0; i < COUNT; i++) assert(traces[i] == trace_of_power(i, i % 7));
}

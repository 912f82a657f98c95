// Without `parallel`, iterations still get a thread each.
// EXPLAIN: one thread for each iteration
#include <assert.h>

int main(void) {
  int squares[1000];
#pragma omp target teams distribute map(from: squares)
  for (int i = 0; i < 1000; i++) squares[i] = i * i;
  for (int i = 0; i < 1000; i++) assert(squares[i] == i * i);
}

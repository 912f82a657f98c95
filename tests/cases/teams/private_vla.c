// A thread's variable-length array is read to the end of its life, and each iteration has a new one.
#include <assert.h>

int main(int argc, char **argv) {
  (void)argv;
  unsigned picks[100], largest = 0;
  for (int i = 0; i < 100; i++) picks[i] = i * 5 % 8;
#pragma omp target teams distribute parallel for reduction(max: largest) schedule(dynamic, 4)
  for (int i = 0; i < 100; i++) {
    unsigned values[7 + argc], digest = 0;
    for (int k = 0; k < 8; k++) values[k] = i + k;
    values[picks[i]] += picks[99 - i];
    for (int k = 0; k < 8; k++) digest += values[k];
    largest = digest > largest ? digest : largest;
  }
  assert(largest == 820);
}

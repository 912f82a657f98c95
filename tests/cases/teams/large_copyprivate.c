// The data-sharing stack makes room for what each thread is known to show.
#include <assert.h>

int main(void) {
  int wrong = 0;
#pragma omp target parallel num_threads(130) reduction(+: wrong)
  {
    int table[600];
#pragma omp single copyprivate(table)
    for (int i = 0; i < 600; i++) table[i] = 3 * i;
    wrong += table[599] != 1797;
  }
  assert(wrong == 0);
}

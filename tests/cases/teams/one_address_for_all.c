// A shared variable has one address even if no thread writes it, and a private one has many.
#include <assert.h>
#include <omp.h>

int main(void) {
  int wrong = 0;
#pragma omp target map(tofrom: wrong)
  {
    struct { int x, y; } point = {1, 2};
    const void *seen[4];
#pragma omp parallel num_threads(4)
    seen[omp_get_thread_num()] = point.y == 2 ? &point : 0;
    for (int i = 0; i < 4; i++) wrong += seen[i] != &point;
  }
  assert(wrong == 0);
}

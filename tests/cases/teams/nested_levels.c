// A nested region has one thread, and knows its ancestors.
#include <assert.h>
#include <omp.h>

static int descend(int level, int outer, int outer_size) {
  int wrong = omp_get_level() != level || omp_get_active_level() != 1 || !omp_in_parallel();
  wrong += omp_get_ancestor_thread_num(1) != outer || omp_get_team_size(1) != outer_size;
  wrong += omp_get_ancestor_thread_num(level + 1) != -1 || omp_get_team_size(0) != 1;
  if (level > 1) wrong += omp_get_thread_num() != 0 || omp_get_num_threads() != 1;
  if (level < 4) {
#pragma omp parallel for num_threads(3) reduction(+: wrong)
    for (int i = 0; i < 2; i++) wrong += descend(level + 1, outer, outer_size);
  }
  return wrong + (omp_get_level() != level);
}

int main(void) {
  int wrong = 0;
#pragma omp target map(tofrom: wrong)
  {
    wrong += omp_get_level() != 0 || omp_in_parallel();
#pragma omp parallel num_threads(5) reduction(+: wrong)
    wrong += descend(1, omp_get_thread_num(), 5);
#pragma omp parallel if (wrong) reduction(+: wrong)
    wrong += omp_get_level() != 1 || omp_in_parallel() || omp_get_num_threads() != 1;
    int sum = 0;
#pragma omp parallel num_threads(4)
    if (omp_get_thread_num() == 3) {
#pragma omp parallel for reduction(+: sum)
      for (int i = 0; i < 5; i++) sum += i;
    }
    wrong += sum != 10;
  }
#pragma omp target map(tofrom: wrong)
  {
    omp_set_num_threads(7);
#pragma omp parallel reduction(+: wrong)
    wrong += omp_get_num_threads() != 7 || omp_get_max_threads() != 7;
  }
  assert(wrong == 0);
}

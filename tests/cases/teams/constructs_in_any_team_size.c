// Every construct inside a team, in regions that fill their team and in regions that don't.
#include <assert.h>
#include <omp.h>

enum { N = 70 };

static int everything(int n) {
  int wrong = 0, singles = 0, masked = -1, guarded = 0, locked = 0, nested = 0, order = 0, last = -1;
  int seen[N], owner[N], parts[3] = {0};
  omp_lock_t lock;
  omp_nest_lock_t nest_lock;
  omp_init_lock(&lock);
  omp_init_nest_lock(&nest_lock);
#pragma omp parallel num_threads(n) reduction(+: wrong)
  {
    const int me = omp_get_thread_num();
    int copied = -1;
    wrong += omp_get_num_threads() != n;
#pragma omp for schedule(static, 3)
    for (int i = 0; i < N; i++) seen[i] = 1, wrong += me != i / 3 % n;
#pragma omp for schedule(static)
    for (int i = 0; i < N; i++) owner[i] = me;
#pragma omp for schedule(dynamic, 4) lastprivate(last)
    for (int i = N - 1; i > 0; i--) seen[i] += 1, last = i, wrong += owner[i] < owner[i - 1];
#pragma omp for schedule(guided) nowait
    for (int i = 0; i < N; i++) seen[i] += 1;
#pragma omp single copyprivate(copied)
    singles++, copied = 42;
    wrong += copied != 42;
#pragma omp masked filter(n - 1)
    masked = me;
#pragma omp sections
    {
      parts[0]++;
#pragma omp section
      parts[1]++;
#pragma omp section
      parts[2]++;
    }
#pragma omp critical
    guarded++;
    omp_set_lock(&lock);
    locked++;
    omp_unset_lock(&lock);
    omp_set_nest_lock(&nest_lock);
    wrong += omp_test_nest_lock(&nest_lock) != 2;
    nested++;
    omp_unset_nest_lock(&nest_lock);
    omp_unset_nest_lock(&nest_lock);
#pragma omp for ordered schedule(static, 2)
    for (int i = 0; i < 9; i++) {
#pragma omp ordered
      wrong += order++ != i;
    }
  }
  for (int i = 0; i < N; i++) wrong += seen[i] != (i ? 3 : 2);
  wrong += singles != 1 || masked != n - 1 || last != 1 || order != 9;
  wrong += guarded != n || locked != n || nested != n;
  return wrong + (parts[0] != 1 || parts[1] != 1 || parts[2] != 1);
}

int main(void) {
  static const int sizes[] = {1, 2, 31, 32, 33, 75};
  int wrong = 0;
  for (int i = 0; i < 6; i++) {
    const int n = sizes[i];
#pragma omp target teams num_teams(2) reduction(+: wrong)
    wrong += everything(n);
#pragma omp target teams num_teams(2) thread_limit(96) reduction(+: wrong)
    wrong += everything(n) + everything(96 - n);
  }
  assert(wrong == 0);
}

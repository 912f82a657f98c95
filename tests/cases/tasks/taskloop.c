#include <assert.h>
#include <omp.h>

enum { N = 100 };
static int lengths[N];

// The tasks outlive this call, and with it the loop's bounds.
static __attribute__((noinline)) void fill(int *cells, int count, int step) {
#pragma omp taskloop nogroup grainsize(3)
  for (int *cell = cells + count - 1; cell >= cells; cell -= step) *cell = count;
}

static int tasks_of_length(int length) {
  int tasks = 0;
  for (int i = 0; i < N; i++) tasks += lengths[i] == length && (i == N - 1 || lengths[i + 1] == 1);
  return tasks;
}

int main(void) {
  int cells[N] = {0}, run = 0, i = 0, j = 0, last = 0, none = 0;
  long sum = 0;
#pragma omp parallel num_threads(3)
#pragma omp single
  {
#pragma omp taskloop grainsize(strict: 30) firstprivate(run)
    for (int k = 0; k < N; k++) lengths[k] = ++run;
    assert(tasks_of_length(30) == 3 && tasks_of_length(10) == 1);
#pragma omp taskloop grainsize(30) firstprivate(run)
    for (int k = 0; k < N; k++) lengths[k] = ++run;
    assert(tasks_of_length(34) == 1 && tasks_of_length(33) == 2);
#pragma omp taskloop num_tasks(strict: 8) firstprivate(run)
    for (int k = 0; k < N; k++) lengths[k] = ++run;
    assert(lengths[12] == 13 && tasks_of_length(13) == 4 && tasks_of_length(12) == 4);
#pragma omp taskloop num_tasks(1000) firstprivate(run) if (0)
    for (int k = 0; k < N; k++) lengths[k] = ++run;
    assert(tasks_of_length(1) == N);
#pragma omp taskloop lastprivate(last)
    for (int k = 0; k < none; k++) last = 1;
    assert(last == 0);
#pragma omp taskloop collapse(2) lastprivate(i, j, last) reduction(+: sum)
    for (i = 0; i < 10; i++)
      for (j = i; j < 10; j += 2) sum += last = 10 * i + j;
    assert(i == 10 && last == 99 && sum == 1125);
#pragma omp taskloop simd linear(run: 2) grainsize(3)
    for (int k = 0; k < 10; k++) lengths[k] = run, run += 2;
    assert(lengths[9] == 18 && run == 20);
#pragma omp taskloop firstprivate(run) lastprivate(run) num_tasks(2)
    for (int k = 0; k < 10; k++) run++;
    assert(run == 25);
#pragma omp taskgroup
    fill(cells, N, 3);
    for (int k = 0; k < N; k++) assert(cells[k] == (k % 3 ? 0 : N));
  }
  sum = 0;
#pragma omp parallel masked taskloop simd reduction(+: sum) lastprivate(last) num_threads(2)
  for (unsigned k = N; k > 0; k--) sum += last = k;
  assert(sum == 5050 && last == 1);
}

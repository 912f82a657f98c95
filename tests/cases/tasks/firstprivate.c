// A task copies its firstprivates when it is created. A gate holds each task back until the
// originals have changed.
#include <assert.h>
#include <omp.h>
#include <stdint.h>

struct wide { _Alignas(128) double value; };
static int global = 1;

static void orphaned(int n, int rows[][n], int *gate, int *sum) {
  int fixed[3] = {1, 2, 3};
  char bytes[n];
  double grid[n][n + 1];
  struct wide wide = {4};
  const int limit = 5;
  bytes[n - 1] = 6, grid[n - 1][n] = 7;
#pragma omp task depend(in: *gate)
  {
    assert((uintptr_t)&wide % 128 == 0 && (uintptr_t)grid % _Alignof(double) == 0);
    assert(sizeof grid == n * (n + 1) * sizeof(double));
    const int *address = &limit;
    *sum = fixed[2] + wide.value + *address + bytes[n - 1] + grid[n - 1][n] + rows[1][1] + global;
  }
  fixed[2] = bytes[n - 1] = grid[n - 1][n] = wide.value = 0;
  n = 0;
  global = 100;
}

int main(void) {
  int gate = 0, sum = 0, shared = 0, listed = 1, hidden = 1, rows[2][3] = {{0}, {0, 8}};
#pragma omp parallel num_threads(3)
#pragma omp single
  {
    omp_event_handle_t event;
    int local = 2;
#pragma omp task depend(out: gate) detach(event)
    gate = 1;
    orphaned(3, rows, &gate, &sum);
#pragma omp task depend(in: gate) firstprivate(listed) private(hidden)
    {
      hidden = 10;
      shared = local++ + listed++ + hidden;
    }
    local = listed = 50;
    omp_fulfill_event(event);
#pragma omp taskwait
    assert(local == 50 && listed == 50 && hidden == 1);
#pragma omp task default(shared) if (0)
    local = 3;
    assert(local == 3);
#pragma omp task default(firstprivate) final(1) mergeable untied priority(2)
    assert(omp_in_final() && ++listed == 51);
  }
  assert(sum == 3 + 4 + 5 + 6 + 7 + 8 + 100 && shared == 13 && listed == 50);
}

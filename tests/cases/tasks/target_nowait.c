// DEVICES: cpu sim cuda host
// A deferred construct has its operands, and its firstprivates, as they were when it was met.
#include <assert.h>
#include <omp.h>

enum { N = 64 };
static int data[N];

static __attribute__((noinline)) void add(int first, int count, int amount) {
  int table[40] = {[39] = amount};
#pragma omp target teams distribute parallel for nowait depend(inout: data) firstprivate(table)
  for (int i = first; i < first + count; i++) data[i] += amount + table[39];
  table[39] = amount = count = 0;
}

int main(void) {
  int sum = 1;
#pragma omp parallel num_threads(2)
#pragma omp single
  {
    omp_event_handle_t event;
#pragma omp task depend(out: data) detach(event)
    for (int i = 0; i < N; i++) data[i] = i;
#pragma omp target enter data map(to: data) nowait depend(inout: data)
    add(0, N, 1);
    add(8, 8, 10);
#pragma omp target update from(data[8:1]) nowait depend(inout: data)
#pragma omp task depend(inout: data)
    assert(data[8] == 30);
    omp_fulfill_event(event);
#pragma omp target exit data map(from: data) depend(inout: data)
    assert(data[0] == 2 && data[15] == 37 && data[16] == 18);
#pragma omp taskgroup task_reduction(+: sum)
    for (int i = 1; i <= 3; i++) {
#pragma omp target in_reduction(+: sum) nowait
      sum += i;
#pragma omp task in_reduction(+: sum)
      sum += 10;
    }
  }
  assert(sum == 37);
#pragma omp target nowait map(tofrom: sum)
  sum++;
#pragma omp taskwait
  assert(sum == 38);
}

// Every task waits for a gate that opens last, so only dependences can put them in order.
#include <assert.h>
#include <omp.h>

enum { N = 20 };

int main(void) {
  int cells[N] = {0}, gate = 0, total = 0, count = 0, seen = 0, last = 0;
  struct { int *data; } view = {cells};
#pragma omp parallel num_threads(4)
#pragma omp single
  {
    omp_event_handle_t event;
    omp_depend_t objects[2];
#pragma omp depobj(objects[0]) depend(out: total)
#pragma omp depobj(objects[1]) depend(in: count)
#pragma omp task depend(out: gate) detach(event)
    gate = 1;
    for (int i = 0; i < N; i++) {
#pragma omp task depend(in: gate) depend(out: view.data[i:1]) affinity(cells[i])
      cells[i] = gate + i;
    }
    for (int i = 0; i < N; i++) {
#pragma omp task depend(in: *(cells + i)) depend(mutexinoutset: count)
      count += cells[i];
    }
#pragma omp task depend(iterator(k = N - 1:-1:-1), in: cells[k]) depend(depobj: objects[0], objects[1])
    {
      for (int i = 0; i < N; i++) total += cells[i];
      assert(total == count);
    }
#pragma omp depobj(objects[0]) update(in)
    for (int i = 0; i < 3; i++) {
#pragma omp task depend(depobj: objects[0]) depend(inoutset: seen)
#pragma omp atomic
      seen += total;
    }
#pragma omp depobj(objects[0]) destroy
#pragma omp depobj(objects[1]) destroy(objects[1])
#pragma omp taskwait depend(in: seen) nowait
#pragma omp task depend(inout: omp_all_memory)
    last = seen;
#pragma omp taskyield
    omp_fulfill_event(event);
#pragma omp taskwait depend(in: last)
    assert(last == 3 * N * (N + 1) / 2);
  }
}

// A kernel's `device(ancestor: 1)` region works on the host's originals, or on copies of what has none.
// DEVICES: cpu
// FLAGS: -O0 -g
// FLAGS: -O2
// OUTPUT: from the host: 7
#include "check.h"
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#pragma omp requires reverse_offload

struct list { int length, *items; };
int declared = 1;
#pragma omp declare target enter(declared)
static int requests;

static void count_on_host(int amount) { __atomic_fetch_add(&requests, amount, __ATOMIC_RELAXED); }

static int square_on_host(int value) {
  int result;
#pragma omp target device(ancestor : 1) map(from : result)
  count_on_host(1), result = value * value;
  return result;
}

int main(void) {
  int a[8] = {1, 1, 1, 1}, b[4] = {0}, items[3] = {1, 2, 3}, seen[6], sum = 0;
  struct list list = {3, items};
#pragma omp target map(to : a, b, list, list.items[0 : 3]) map(from : seen)
  {
    int local[2] = {3, 4}, private[40] = {7}, *heap = malloc(2 * sizeof(int)), *inside = &b[2];
    a[0] = 50, b[0] = 5, list.items[1] = 20, declared = 30, heap[0] = 8;
    // `a` is present on the host, so nothing of it is copied.
#pragma omp target device(ancestor : 1) map(a, local, heap[0 : 2]) map(always, tofrom : b) firstprivate(private)
    {
      printf("from the host: %d\n", private[0]++);
      a[1] = a[0] + declared, b[1] = b[0] + 1, *inside = 9;
      local[0] += local[1], heap[1] = heap[0] + 1;
    }
    seen[0] = a[1], seen[1] = b[1] + b[2], seen[2] = local[0], seen[3] = heap[1], seen[4] = private[0];
#pragma omp target device(ancestor : 1) map(always, tofrom : list, list.items[0 : 3]) map(always, to : declared)
    list.items[2] = list.items[1] + declared;
    list.items[0] = -1, seen[5] = list.items[2];
    free(heap);
  }
  CHECK(a[0] == 1 && a[1] == 2 && b[0] == 5 && b[1] == 6 && b[2] == 9 && declared == 30);
  CHECK(seen[0] == 1 && seen[1] == 15 && seen[2] == 7 && seen[3] == 9 && seen[4] == 7 && seen[5] == 50);
  CHECK(list.items == items && items[0] == 1 && items[1] == 20 && items[2] == 50);

#pragma omp target teams distribute parallel for reduction(+ : sum)
  for (int i = 0; i < 100; i++) sum += square_on_host(i);
#pragma omp target parallel num_threads(5) reduction(+ : sum)
  {
    sum += square_on_host(1);
#pragma omp barrier
    sum += square_on_host(omp_get_thread_num());
  }
  CHECK(sum == 328350 + 5 + 30 && square_on_host(3) == 9 && requests == 111);
  return failures;
}

// The report follows an address from its variable to the thread that writes it, without `-g`.
// EXPLAIN: SPMD
// EXPLAIN: variable `flag`
// EXPLAIN: explained_escape.c:20
// EXPLAIN: its address is stored in `holder`
// EXPLAIN: explained_escape.c:14
// EXPLAIN: threads write it
// EXPLAIN-NOT: `spare`
#include <assert.h>
#include <omp.h>

struct holder { int *unused, *target; };

__attribute__((noinline)) static void set(const struct holder *holder) { *holder->target = 7; }

int main(void) {
  int result;
#pragma omp target map(from: result)
  {
    int flag = 0, spare = 1; struct holder holder = {&spare, &flag};
#pragma omp parallel num_threads(4)
    if (omp_get_thread_num() == 3) set(&holder);
    result = flag + *holder.unused;
  }
  assert(result == 8);
}

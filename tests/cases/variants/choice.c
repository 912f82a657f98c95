// Metadirectives and variants choose by the device that runs the code, by construct and by score.
#include "check.h"

static int on_gpu(void) { return 2; }
static int on_device(void) { return 1; }
#pragma omp declare variant(on_gpu) match(device={kind(gpu), arch(nvptx64)})
#pragma omp declare variant(on_device) match(device={kind(nohost)})
static int where(void) { return 0; }
static int indirectly(void) { return where(); }

static int threaded(int x) { return x + 100; }
static int dispatched(int x) { return x + 1000 * (omp_get_default_device() + 1); }
#pragma omp declare variant(threaded) match(construct={parallel})
#pragma omp declare variant(dispatched) match(construct={dispatch})
static int work(int x) { return x; }

static int width(void) { return 1; }
#pragma omp begin declare variant match(device={arch(amdgcn)})
static int width(void) { return 64; }
#pragma omp end declare variant

static int team_size(int wanted) {
  int size = 0;
#pragma omp metadirective when(user={condition(wanted > 1)}: parallel num_threads(2)) \
    when(user={condition(score(9): wanted > 2)}: parallel num_threads(3)) \
    when(implementation={vendor(cray)}: parallel num_threads(4))
  if (omp_get_thread_num() == 0) size = omp_get_num_threads();
  return size;
}

int main(void) {
  int place = -1, kind = -1, expected = 1, got = 0;
#pragma omp target map(place, kind)
  {
    place = indirectly();
    kind = 1;
#pragma omp metadirective when(device={kind(gpu)}: parallel num_threads(2) reduction(+: kind))
    kind += omp_get_thread_num();
  }
#pragma omp metadirective when(target_device={kind(gpu)}: target map(expected))
  expected += !omp_is_initial_device();
  CHECK(place == expected && kind == expected && where() == 0 && width() == 1);
  CHECK(team_size(1) == 1 && team_size(2) == 2 && team_size(3) == 3);

#pragma omp parallel num_threads(1)
  got = work(work(1));
  CHECK(got == 201 && work(1) == 1);
  int host = omp_get_initial_device();
#pragma omp dispatch device(host)
  got = work(work(2));
  CHECK(got == 2 + 1000 * (host + 1) && omp_get_default_device() == 0);
#pragma omp dispatch novariants(host > 0)
  got = work(3);
  CHECK(got == 3);
#pragma omp assume holds(got == 3) no_openmp
  got++;
#pragma omp nothing
#pragma omp error at(execution) severity(warning) message("still running") // OUTPUT: still running
  return failures;
}

// Variants of overloads, templates and members; ranges with no base; adjusted and appended arguments.
#include "check.h"

namespace math {
inline int size(float) { return 4; }
inline int size(double) { return 8; }
template <class T> T twice(T x) { return x + x; }
#pragma omp begin declare variant match(device={kind(nohost)})
inline int size(double) { return -8; }
template <class T> T twice(T x) { return x + x + 1; }
#pragma omp end declare variant
}

#pragma omp begin declare variant match(device={kind(host)})
static int side() { return 10; }
#pragma omp end declare variant
#pragma omp begin declare variant match(device={kind(nohost)})
static int side() { return 20; }
#pragma omp end declare variant

struct Counter {
  int base = 5;
  int on_device(int by) const { return base + by + 100; }
#pragma omp declare variant(on_device) match(construct={target})
  int next(int by = 1) const { return base + by; }
};

template <class T> static T generic(T x) { return math::twice(x); }

static bool has_interop;
static int *seen;
static void library(int, int *data, omp_interop_t object) { seen = data, has_interop = object != omp_interop_none; }
#pragma omp declare variant(library) match(construct={dispatch}) adjust_args(need_device_ptr: data) \
    append_args(interop(targetsync))
static void fill(int n, int *data) { seen = data + n; }

int main() {
  int got[5];
  Counter counter;
#pragma omp target map(from: got)
  {
    got[0] = math::size(1.f), got[1] = math::size(1.);
    got[2] = generic(generic(1)), got[3] = side(), got[4] = counter.next(2);
  }
  CHECK(got[0] == 4 && got[1] == -8 && got[2] == 7 && got[3] == 20 && got[4] == 107);
  CHECK(math::size(1.) == 8 && generic(1) == 2 && side() == 10 && counter.next() == 6);

#pragma omp target data map(got)
  {
#pragma omp dispatch
    fill(1, got);
    CHECK(has_interop && seen == omp_get_mapped_ptr(got, omp_get_default_device()));
#pragma omp dispatch nocontext(true)
    fill(1, got);
    CHECK(seen == got + 1);
  }
  return failures;
}

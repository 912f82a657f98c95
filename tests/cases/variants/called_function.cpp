// A variant replaces the function that a call means, however the call is written.
// FLAGS: -O0
// FLAGS: -O2 -fno-math-errno
#include "check.h"
#include <math.h>
#include <numeric>

struct V { int n; };
static V operator+(V a, V b) { return {a.n + b.n}; }
static int where() { return 0; }
template <int N, class T> T scaled(T x) { return N * x; }
#pragma omp begin declare variant match(device={kind(nohost)})
static V operator+(V a, V b) { return {a.n + b.n + 100}; }
static int where() { return 1; }
template <int N, class T> T scaled(T x) { return -N * x; }
#pragma omp end declare variant

static int pick_on_device(int) { return 1; }
#pragma omp declare variant(pick_on_device) match(device={kind(nohost)})
static int pick(int) { return 0; }
static int pick(double) { return 7; }
template <class T> static int generic(T x) { return pick(x); }

static double rough_root(double) noexcept { return -1; }
#pragma omp declare variant(rough_root) match(construct={parallel})
extern "C" double sqrt(double) noexcept;

template <class T> struct Cell {
  T value = where();
  T on_device() const { return value + 10; }
#pragma omp declare variant(on_device) match(device={kind(nohost)})
  T operator()() const { return value; }
};
static int by_default(int place = where()) { return place; }

template <int N> static int unrolled(int) { return N; }
static int large(int) { return -1; }
static bool is_enabled;
#pragma omp declare variant(unrolled<4>) match(user={condition(is_enabled)}, construct={parallel})
#pragma omp declare variant(large) match(user={condition(n > 100)})
static int work(int n) { return n; }

static int on_host_only() { return getchar(); }
#pragma omp declare variant(on_host_only) match(user={condition(sizeof(V) > 100)})
static int small() { return 0; }

struct Guard { ~Guard() { failures += 0; } };
static int outer(int);
#pragma omp declare variant(outer) match(construct={parallel})
static int inner(int n) { return n > 50 ? throw n : n; }
static int outer(int n) { return n > 50 ? throw n : n < 2 ? 2 * n : inner(1) + [=] { return inner(n - 1); }(); }

int main() {
  int got[7];
  V parts[2] = {{1}, {2}};
#pragma omp target map(from: got)
  {
    got[0] = (parts[0] + parts[1]).n, got[1] = std::accumulate(parts, parts + 2, V{0}).n;
    got[2] = generic(1), got[3] = generic(1.), got[4] = Cell<long>()();
    got[5] = by_default() + small(), got[6] = scaled<3>(2);
  }
  CHECK(got[0] == 103 && got[1] == 203 && got[2] == 1 && got[3] == 7 && got[4] == 11);
  CHECK(got[5] == 1 && got[6] == -6);
  CHECK((parts[0] + parts[1]).n == 3 && generic(1) == 0 && Cell<int>()() == 0 && scaled<3>(2.) == 6);

  int n = 150;
  CHECK(work(n) == -1 && work(n / 2) == 75 && sqrt(4.) == 2);
#pragma omp parallel num_threads(1)
  {
    Guard guard;
    CHECK(work(1) == 1 && sqrt(4.) == -1 && inner(2) == 4 && [] { return inner(3); }() == 6);
    is_enabled = true;
    CHECK(work(1) == 4);
  }
  return failures;
}

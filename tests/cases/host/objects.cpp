// Private copies of C++ objects, in members, templates and lambdas.
#include "check.h"
#include <atomic>
#include <complex>
#include <string>
#include <tuple>
#include <vector>

static std::atomic<int> made, copied, assigned, destroyed;
struct Counted {
  int value = 0;
  Counted() { made++; }
  explicit Counted(const Counted &other) : value(other.value) { copied++; }
  void operator=(const Counted &other) { value = other.value, assigned++; }
  ~Counted() { destroyed++; }
  void operator&() const = delete;
};

static bool counts(int m, int c, int a, int d) {
  int seen[] = {made.exchange(0), copied.exchange(0), assigned.exchange(0), destroyed.exchange(0)};
  return seen[0] == m && seen[1] == c && seen[2] == a && seen[3] == d;
}

template <class T> void copies(int each) {
  T plain, first, last;
  counts(0, 0, 0, 0);
#pragma omp parallel for private(plain) firstprivate(first) lastprivate(last)
  for (int i = 0; i < 8; i++) (void)plain, (void)first, (void)last;
  CHECK(counts(8 * each, 4 * each, each, 12 * each));
}

namespace physics {
int steps = 3;
std::string label = "start";
#pragma omp threadprivate(label)
struct Sum { int total = 0; };
#pragma omp declare reduction(+ : Sum : omp_out.total += omp_in.total)
#pragma omp declare reduction(join : std::vector<int> : omp_out.insert(omp_out.end(), omp_in.begin(), omp_in.end()))
}
struct Tagged : physics::Sum {};
#pragma omp declare reduction(merge : physics::Sum : omp_out.total += omp_in.total)

template <class T> struct Table {
  T total = 0, scratch = 7;
  static int calls, other;
#pragma omp threadprivate(calls)
#pragma omp declare reduction(keep : T : omp_out = omp_in > omp_out ? omp_in : omp_out) initializer(omp_priv(omp_orig))
  template <class Index> T add(Index n) {
    T high = 2, low = 100, bins[2] = {}, *view = bins;
#pragma omp parallel for private(scratch) reduction(+ : total, view[:2]) reduction(keep : high) reduction(min : low)
    for (Index i = n; i > 0; i -= 1) {
      this->scratch = i;
      total += scratch;
      view[i % 2] += 1;
      high = scratch > high ? scratch : high;
      low = scratch < low ? scratch : low;
#pragma omp atomic
      other += i;
    }
    T shared = 0;
#pragma omp parallel
    {
      calls++;
#pragma omp atomic
      shared += calls;
    }
    return total + high + low + bins[1] + scratch + shared;
  }
};
template <class T> int Table<T>::calls = 0;
template <class T> int Table<T>::other = 0;

template <class Range> int sum_of(const Range &range) {
  int by_iterator = 0, by_range = 0;
#pragma omp parallel for reduction(+ : by_iterator)
  for (auto it = std::begin(range); it != std::end(range); ++it) by_iterator += *it;
#pragma omp parallel for reduction(+ : by_range)
  for (const auto &value : range) by_range += value;
  return by_iterator == by_range ? by_range : -1;
}

static void names() {
  int steps = 100, seen = 0;
#pragma omp parallel firstprivate(physics::steps) reduction(+ : seen)
  seen += ++physics::steps + steps;
  CHECK(seen == 416 && physics::steps == 3);
  physics::label = "copied";
#pragma omp parallel copyin(physics::label) reduction(+ : seen)
  seen += physics::label == "copied";
  CHECK(seen == 420);

  auto [count, weight] = std::make_tuple(10, 2);
  std::vector<std::pair<int, int>> pairs = {{1, 2}, {3, 4}, {5, 6}};
  seen = 0;
#pragma omp parallel for reduction(+ : seen)
  for (auto [a, b] : pairs) seen += a * b * weight + count;
  CHECK(seen == 118);

  auto outer = [&](auto scale) {
    return [&](auto offset) {
      int sum = 0;
#pragma omp parallel for reduction(+ : sum)
      for (int i = 0; i < 4; i++) sum += steps * scale + offset;
      return sum;
    }(1);
  };
  CHECK(outer(2) == 804);
  auto by_value = [=] {
    int sum = 0;
#pragma omp parallel firstprivate(steps) reduction(+ : sum)
    sum += steps;
    return sum;
  };
  CHECK(by_value() == 400);
}

static void class_reductions() {
  physics::Sum sum;
  Tagged tagged;
  std::vector<int> all;
  std::complex<double> product = 1, waves[2];
#pragma omp parallel for reduction(+ : sum, waves) reduction(physics::join : all) reduction(* : product) reduction(merge : tagged)
  for (int i = 0; i < 6; i++) {
    sum.total += i;
    tagged.total++;
    all.push_back(i);
    product *= std::complex<double>(0, 1);
    waves[i % 2] += i;
  }
  CHECK(sum.total == 15 && tagged.total == 6 && all.size() == 6 && product == -1.0 && waves[1] == 9.0);
  CHECK(sum_of(all) == 15);
  std::string text = "abc";
  int wrong = 0;
#pragma omp parallel firstprivate(text) allocate(align(128) : text) reduction(+ : wrong)
  wrong += text != "abc" || (size_t)&text % 128;
  CHECK(!wrong);
}

int main() {
  copies<Counted>(1);
  copies<Counted[2][3]>(6);
  CHECK(Table<double>().add(5u) == 15 + 5 + 1 + 3 + 7 + 4);
  CHECK(Table<short>().add(5L) == 35 && Table<short>::other == 15);
  int plain[] = {1, 2, 3};
  CHECK(sum_of(plain) == 6);
  names();
  class_reductions();
  return failures;
}

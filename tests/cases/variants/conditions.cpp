// Conditions that name parameters, of functions and of templates.
#include "check.h"
#include <span>
#include <type_traits>
#include <vector>

// The result's address takes a register, so the last argument is passed in memory.
using Span = std::span<const double>;
static std::vector<double> long_sum(Span, Span, Span) { return {1}; }
#pragma omp declare variant(long_sum) match(user = {condition(last.size() > 2)})
static std::vector<double> sum(Span, Span, [[maybe_unused]] Span last) { return {0}; }

struct Count {
  int value;
  void operator+=(Count other) { value += other.value; }
};

template <class Number> void add(Number &total, Number term) {
#pragma omp metadirective when(user = {condition(std::is_arithmetic_v<Number>)}: atomic) otherwise(critical)
  total += term;
}

template <int Factor> int triangle(int count) {
  int total = 0;
#pragma omp metadirective when(user = {condition(Factor == 0)}: nothing) otherwise(unroll partial(Factor))
  for (int i = 1; i <= count; i++) total += i;
  return total;
}

struct Grid {
  int cells = 9;
  int size() { return cells; }
  int blocked() { return 2; }
#pragma omp declare variant(blocked) match(user = {condition(size() > 4)})
  int sweep() { return 1; }
};

int main() {
  CHECK(Grid().sweep() == 2 && Grid{1}.sweep() == 1);
  std::vector<double> four(4), one(1);
  CHECK(sum(one, one, four)[0] == 1 && sum(four, four, one)[0] == 0);
  int plain = 0;
  Count count{};
#pragma omp target parallel for map(plain, count)
  for (int i = 0; i < 8; i++) add(plain, 1), add(count, {1});
  CHECK(plain == 8 && count.value == 8 && triangle<0>(3) == 6 && triangle<2>(3) == 6);
  return failures;
}

// Which function a variant's name means, and where its directive applies.
// FLAGS: -O2 -std=c++20
#include "check.h"
#include <stdarg.h>
#include <stdlib.h>

template <class T> concept Narrow = sizeof(T) == 4;
template <class T> concept Wide = sizeof(T) == 8;

int routine(float *, omp_interop_t) { return 1; }
int routine(double *, omp_interop_t) { return 2; }
#pragma omp declare variant(routine) match(construct = {dispatch}) append_args(interop(target)) \
    adjust_args(need_device_ptr : data)
int multiply(double *data) { return !data; }

int after_object(int first, omp_interop_t object, ...) {
  va_list rest;
  va_start(rest, object);
  first += va_arg(rest, int);
  va_end(rest);
  return first;
}
#pragma omp declare variant(after_object) match(construct = {dispatch}) append_args(interop(target))
int sum(int first, ...) { return first; }

int peek_again(int *cell) { return *cell + 10; }
#pragma omp declare variant(peek_again) match(construct = {dispatch}) adjust_args(need_device_ptr : cell)
int peek(int *cell) { return *cell; }

template <class T> int best(T) { return 1; }
template <class T> int best(T *) { return 2; }
int best(double) { return 3; }
#pragma omp declare variant(best) match(device = {kind(host)})
template <class T> int general(T) { return 0; }

template <Narrow T> int width(T) { return 1; }
template <Wide T> int width(T) { return 2; }
int late();
int before_directive() { return late(); }
int one() { return 1; }
int two() { return 2; }
int nested() { return 0; }
#pragma omp begin declare variant match(device = {kind(nohost)})
template <Narrow T> int width(T) { return 11; }
template <Wide T> int width(T) { return 12; }
#pragma omp declare variant(one) match(user = {condition(true)})
int nested();
#pragma omp end declare variant

namespace own {
#pragma omp begin declare variant match(device = {kind(nohost)})
inline int abs(int) { return 5; }
#pragma omp end declare variant
} // namespace own

#pragma omp declare variant(one) match(device = {kind(any)})
#pragma omp declare variant(two) match(construct = {target})
int anywhere() { return 0; }

void validate() {}
#pragma omp begin declare variant match(device = {kind(host)})
void validate() { throw 1; }
#pragma omp end declare variant

bool is_caught() {
  try {
    validate();
  } catch (int) {
    return true;
  }
  return false;
}

#pragma omp declare variant(two) match(construct = {parallel})
int inner() { return 0; }
int outer_in_team() { return inner(); }
#pragma omp declare variant(outer_in_team) match(construct = {parallel})
int outer() { return 0; }

#pragma omp declare variant(one) match(construct = {target})
#pragma omp declare variant(two) match(device = {kind(nohost)})
int ranked() { return 0; }
int calls_ranked() { return ranked(); }

enum { HIGH = 50 };
#pragma omp declare variant(one) match(user = {condition(score(1) : true)})
#pragma omp declare variant(two) match(implementation = {vendor(score(HIGH + 1) : llvm)})
int late() { return 0; }

struct Solver {
  bool is_fast;
  int fast(int x) { return 2 * x; }
#pragma omp declare variant(fast) match(user = {condition(is_fast)})
  int solve(int x) { return x; }
};

int main() {
  double data[1] = {};
  int result, cell = 1, there[5];
#pragma omp dispatch
  result = multiply(data);
  CHECK(result == 2);
#pragma omp dispatch
  result = sum(1, 5);
  CHECK(result == 6);
  CHECK(general(1) == 1 && general(data) == 2 && general(1.0) == 3);
  CHECK(before_directive() == 0 && late() == 2 && nested() == 0);
#pragma omp parallel num_threads(1)
  CHECK(outer() == 2);
  CHECK(is_caught());
  CHECK(Solver{true}.solve(2) == 4 && Solver{false}.solve(2) == 2);
#pragma omp target map(from : there)
  {
    there[0] = width(1), there[1] = width(1.0), there[2] = nested();
    there[4] = own::abs(cell) + ::abs(cell) + anywhere() + calls_ranked();
#pragma omp dispatch
    there[3] = peek(&cell);
  }
  CHECK(there[0] == 11 && there[1] == 12 && there[2] == 1 && there[3] == 11 && there[4] == 10);
  return failures;
}

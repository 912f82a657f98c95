// `dispatch` takes the variant of the function that is called, whatever names are in scope.
#include "check.h"

namespace library {
const int step = 4;
int fast(long x, int by) { return x + by; }
int fast(int, int) { return -2; }
#pragma omp declare variant(fast) match(construct = {dispatch})
int advance(long, int = step) { return -1; }
double advance(double) { return 0.5; }
} // namespace library

struct Base {
private:
  int fast() { return 1; }

public:
#pragma omp declare variant(fast) match(construct = {dispatch})
  int operator()() { return 0; }
};

int read_there(int *, int *pointer, omp_interop_t object) {
  int value = -3;
  if (pointer && object != omp_interop_none) {
#pragma omp target is_device_ptr(pointer) map(from : value)
    value = *pointer;
  }
  return value;
}
#pragma omp declare variant(read_there) match(construct = {dispatch}) adjust_args(need_device_ptr : pointer) \
    append_args(interop(target))
int read(int *, int *pointer) { return *pointer; }

template <class... Arguments> double advance_by(Arguments... arguments) {
  double result;
#pragma omp dispatch
  result = library::advance(arguments...);
  return result;
}

template <class... Pointers> int read_with(bool is_plain, Pointers... pointers) {
  int result = 0;
  try {
#pragma omp dispatch novariants(is_plain)
    result = read(pointers...);
  } catch (...) {
  }
  return result;
}

int main() {
  int result, step = 9, fast = 0, cell[1] = {3};
#pragma omp dispatch
  result = (library::advance)(library::advance(0L) + fast + 0L);
  CHECK(result == 3 && step == 9);
  CHECK(advance_by(1L, 2) == 3 && advance_by(1.0) == 0.5);
  Base object;
#pragma omp dispatch
  result = object();
  CHECK(result == 1 && object() == 0);
#pragma omp target data map(to : cell)
  {
    cell[0] = 9;
    CHECK(read_with(false, cell, cell) == 3 && read_with(true, cell, cell) == 9);
    CHECK(read_with(false, cell, nullptr) == -3);
  }
  return failures;
}

// Mappers apply to constants, beside variants, and where no code runs their declarations.
// FLAGS: -O0 -std=c++20
#include <assert.h>

template <class T> int on_the_host(T) { return 1; }
#pragma omp declare variant(on_the_host) match(device = {kind(host)})
template <class T> int length(T) { return 0; }

template <class T> struct Span {
  T *values;
#pragma omp declare mapper(Span span) map(span, span.values[0 : length(span.values)])
};

struct Named {
  int &value;
};

struct Pair {
  int *values;
};

inline auto never_called() {
#pragma omp declare mapper(Pair pair) map(pair, pair.values[0 : 1])
  return [](auto &pair) -> void {
#pragma omp target
    pair.values[0]++;
  };
}

template <class T> auto in_variable = [](T value) {
#pragma omp target map(value)
  value++;
  return value;
};

int cell;
constexpr Span<int> constant{&cell};

int main(int count, char **) {
#pragma omp target map(constant)
  constant.values[0]++;
  Named named{cell};
  Span<Named> names{&named};
#pragma omp target
  names.values[0].value++;
  Pair pair{&cell};
  decltype(never_called()){}(pair);
  switch (count) {
#pragma omp declare mapper(Pair pair) map(pair, pair.values[0 : 1])
  default:
#pragma omp target
    pair.values[0]++;
  }
  assert(cell == 4 && in_variable<int>(1) == 2);
}

// Variables of every storage class and odd type, with and without `declare target`.
#include "check.h"
#include <array>
#include <tuple>

namespace constants {
struct Point { int x, y; };
const double table[3] = {1, 2, 3};
constexpr std::array<int, 3> array{4, 5, 6};
const Point corner{7, 8};
inline int sum(int i) { static const int own[] = {9, 10}; return table[i] + array[i] + corner.y + own[i]; }
}
template <int N> struct Counted { static int count; };
template <int N> int Counted<N>::count = N;

#pragma omp declare target
struct Gauge { static int unit; int level; Gauge(int level) : level(level) {} } gauge(5);
int Gauge::unit = 3;
template <class T> struct Shared { static T value; };
template <class T> T Shared<T>::value = 7;
int pair[2] = {1, 2}, *second = pair + 1;
int next() { static int number = 10; return number++; }
#pragma omp end declare target

int main(int one, char **) {
  auto [whole, real] = std::make_tuple(1, 2.5);
  static int kept = 3;
  __int128 wide = __int128(1) << 100;
  int constants::Point::*member = &constants::Point::y, got = 0;
#pragma omp target map(got)
  got = whole + real * 2 + constants::sum(one) + constants::corner.*member + Counted<5>::count + kept + (wide >> 100);
  CHECK(got == 1 + 5 + 25 + 8 + 5 + 3 + 1);

  pair[1] = 9, Gauge::unit = 4;
#pragma omp target update to(Gauge::unit, pair)
#pragma omp target map(got)
  got = (next(), Gauge::unit + gauge.level++ + Shared<int>::value + *second + next());
#pragma omp target update from(gauge)
  CHECK(got == 4 + 5 + 7 + 9 + 11 && gauge.level == 6 && next() == 10);
  return failures;
}

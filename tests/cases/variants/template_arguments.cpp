// A variant is the instance that its directive names.
#include "check.h"
#include <type_traits>

template <class T, int Step = 4> T stepped(T x) { return x + Step; }
#pragma omp declare variant(stepped<T, 8>) match(device = {kind(nohost)})
template <class T> T step(T x) { return x; }

template <int N> int number() { return N; }
#pragma omp declare variant(number<(N > 0) * 2 * N>) match(device = {kind(nohost)})
template <int N> int twice() { return 0; }

template <class T> struct Backend {
  static T run(T x) { return x + sizeof(T); }
};
#pragma omp declare variant(Backend<T>::run) match(device = {kind(nohost)})
template <class T> std::enable_if_t<std::is_integral<T>{}, T> run(T x) { return x; }

#pragma omp declare variant(Backend<short>::run) match(device = {kind(nohost)})
short run_short(short x) { return x; }

template <int Width> struct Lanes {
  int first = 1;
  template <int Count> int sum(int x) const { return first + Count * x; }
#pragma omp declare variant(sum<Width + 1>) match(device = {kind(nohost)})
  int total(int) const { return 0; }
};

struct Key {};
namespace device {
bool operator<=(Key, Key) { return false; }
}
#pragma omp declare variant(device::operator<=) match(device = {kind(nohost)})
bool operator<=(Key, Key) { return true; }

// Names are looked up at the directive, and not at the call.
constexpr int width = 32;
bool is_wide = true;
template <int N> constexpr int constant() { return N; }
#pragma omp declare variant(constant<width>) match(device = {kind(any)})
constexpr int lanes() { return 1; }
#pragma omp declare variant(constant<4>) match(user = {condition(is_wide)})
constexpr int rows() { return 1; }

template <class T> struct Words {
  template <int N> static int count(T) requires(sizeof(T) == 4) { return N; }
};
template <class T> using Chosen = Words<T>;
#pragma omp declare variant(Chosen<T>::template count<2>) match(user = {condition(sizeof(T) == 4)})
template <class T> int count(T) { return 0; }

int main() {
  [[maybe_unused]] constexpr int width = 7, is_wide = 0;
  CHECK(lanes() == 32 && rows() == 4 && count(1.0f) == 2 && count(1.0) == 0);
  int got[6];
#pragma omp target map(from: got)
  {
    got[0] = step(1), got[1] = twice<3>(), got[2] = run(1L), got[3] = run_short(1);
    got[4] = Lanes<3>().total(10), got[5] = Key() <= Key();
  }
  CHECK(got[0] == 9 && got[1] == 6 && got[2] == 9 && got[3] == 3 && got[4] == 41 && !got[5]);
  CHECK(step(1) == 1 && twice<3>() == 0 && Key() <= Key());
  return failures;
}

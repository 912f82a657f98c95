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

int main() {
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

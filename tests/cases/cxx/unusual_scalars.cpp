// Every scalar type of the language is `firstprivate` on `target`, and is a scalar for `defaultmap`.
// FLAGS: -O2 -std=c++20
#include <cassert>

struct Pair {
  int first, second;
  int sum() const { return first + second; }
};

enum class Letter : char8_t { a, b };

int main() {
  Pair pair{1, 2};
  auto member = &Pair::second;
  auto method = &Pair::sum;
  char8_t text = 4;
  Letter letter = Letter::b;
  _BitInt(7) narrow = -5;
  unsigned _BitInt(100) wide = 6;
  int sum = 0;
#pragma omp target map(from: sum)
  {
    sum = pair.*member + (pair.*method)() + text + (int)letter + narrow + (int)wide;
    member = nullptr, method = nullptr, text = 0, letter = Letter::a, narrow = 0, wide = 0;
  }
  assert(sum == 11);
  assert(member && method && text == 4 && letter == Letter::b && narrow == -5 && wide == 6);
#pragma omp target defaultmap(tofrom: scalar) defaultmap(none: aggregate)
  member = &Pair::first, text = 1, wide = 2;
  assert(member == &Pair::first && text == 1 && wide == 2);
}

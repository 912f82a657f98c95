// A lambda inside a region is the first, or the only, user of a variable from outside it.
#include <cstdio>

namespace settings {
int offset = 1;
}

struct Grid {
  int width = 4;
  int sum(int scale, int bias) {
    int total = 0;
#pragma omp target teams distribute parallel for reduction(+ : total) firstprivate(settings::offset)
    for (int i = 0; i < 8; i++) {
      auto by_value = [=](int row) { return row * scale; };
      auto by_reference = [&] { return by_value(i) + bias + width + settings::offset; };
      total += by_reference();
    }
    return total;
  }
};

int main() {
  int total = Grid().sum(3, 10);
  std::printf("%d\n", total);
  return total != 3 * 28 + 8 * 15;
}

// A reference is as aligned as its type, and so is a lambda's copy of a variable.
#include <cassert>
#include <cstring>

struct Point {
  float x, y;
};

struct alignas(16) Odd {
  float padding;
  Point point, pair[2];
};

static void in_kernels(Point &point, Point (&pair)[2]) {
#pragma omp target map(from: point)
  point.x = point.y = 1;
#pragma omp target parallel num_threads(2)
#pragma omp single
  pair[0] = pair[1] = point;
#pragma omp target
  point = [pair] { return Point{pair[0].x + 1, pair[1].y + 2}; }();
}

template <class Body> __attribute__((noinline)) static void misaligned(Body body) {
  struct alignas(32) {
    float padding;
    Body body;
  } holder{0, body};
  Body *volatile hidden = &holder.body;
  (*hidden)();
}

int main() {
  Odd odd{};
  in_kernels(odd.point, odd.pair);
  assert(odd.point.x == 2 && odd.point.y == 3 && odd.pair[1].y == 1);

  float large[4] = {};
  alignas(32) float declared[8] = {1, 2, 3, 4};
  misaligned([=]() mutable {
#pragma omp parallel num_threads(2)
#pragma omp single
    std::memcpy(large, declared, sizeof large);
#pragma omp target
    declared[0] += large[0], declared[1] += large[1];
    assert(large[3] == 4 && declared[1] == 4);
  });
}

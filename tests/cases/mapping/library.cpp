// The C and C++ libraries in kernels.
// FLAGS: -O0
// FLAGS: -O2
#include "check.h"
#include <algorithm>
#include <array>
#include <cassert>
#include <cmath>
#include <complex>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <numeric>
#include <optional>
#include <span>
#include <string_view>
#include <tuple>
#include <vector>

struct Shape {
  virtual int sides() const = 0;
  virtual ~Shape() = default;
};
struct Triangle : Shape {
  int sides() const override { return 3; }
};
struct Polygon : Shape {
  int count = 7;
  int sides() const override { return count; }
};

static int negate(int x) { return -x; }
static int square(int x) { return x * x; }
#pragma omp declare target enter(negate, square) indirect

static void algorithms() {
  std::array<int, 40> numbers;
  for (int i = 0; i < 40; i++) numbers[i] = i * 17 % 40;
  int sum = 0, found = 0;
#pragma omp target map(sum, found)
  {
    std::span<int> all(numbers);
    std::sort(all.begin(), all.end(), std::greater<>());
    std::reverse(all.begin(), all.end());
    sum = std::accumulate(all.begin(), all.end(), 0);
    found = std::lower_bound(all.begin(), all.end(), 25) - all.begin();
    auto [low, high] = std::minmax({numbers.at(3), numbers[9], numbers[1]});
    std::optional<std::tuple<int, int>> pair = std::make_tuple(low, high);
    found += 100 * std::get<1>(pair.value());
  }
  CHECK(sum == 780 && found == 925 && std::is_sorted(numbers.begin(), numbers.end()));
}

static void heap() {
  int total = 0;
#pragma omp target map(total)
  {
    std::vector<int> grown;
    for (int i = 0; i < 20; i++) grown.push_back(i);
    std::unique_ptr<Shape> shape = std::make_unique<Polygon>();
    int *zeros = static_cast<int *>(calloc(4, sizeof(int)));
    assert(zeros);
    total = grown[19] + shape->sides() + zeros[3];
    free(zeros);
  }
  CHECK(total == 26);
}

static void strings(const char *word) {
  char text[32] = "";
  int length = 0, same = 0;
#pragma omp target map(to: word[:6]) map(length, same)
  {
    strcat(strcpy(text, word), "boat");
    memmove(text + 1, text, 3);
    length = strlen(text) + std::string_view(text).find('b') + (strchr(text, 'y') - text);
    same = !strncmp(text, "ffer", 4) && memcmp(text, word, 2) > 0;
  }
  CHECK(length == 9 + 5 + 4 && same);
}

static void numbers(double x) {
  std::complex<double> z(x, 1), root;
  double real = 0;
#pragma omp target map(real)
  {
    root = std::sqrt(std::exp(z) * std::exp(z) / z * z);
    real = std::hypot(3 * x, 4 * x) + std::lgamma(x) + std::fmod(7 * x, 4) + std::abs(std::polar(x, 1.0));
  }
  CHECK(std::abs(root - std::exp(z)) < 1e-12 && std::abs(real - 14) < 1e-12);
}

static void pointers(int which) {
  Triangle triangle;
  Polygon polygon;
  Shape *shape = which ? static_cast<Shape *>(&polygon) : &triangle;
  int (*function)(int) = which ? square : negate;
  int result = 0;
#pragma omp target map(to: triangle, polygon) map(result)
  result = function(shape->sides());
  CHECK(result == (which ? 49 : -3));
}

int main() {
  algorithms();
  heap();
  strings("ferry");
  numbers(2);
  pointers(0);
  pointers(1);
  return failures;
}

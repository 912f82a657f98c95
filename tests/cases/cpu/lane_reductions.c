// Reductions whose iterations run in vector lanes give what they give one at a time.
// FLAGS: -O2 -fferry-lanes=always
// FLAGS: -O3 -march=native -ffast-math -fferry-lanes=always
#include <math.h>
#include <stdio.h>

enum { N = 203 };

typedef struct {
  float x, y;
} Point;

static int in[2 * N], failures;
static Point points[N];

static float distance(Point a, Point b) { return fabsf(a.x - b.x) + fabsf(a.y - b.y); }

#define PRAGMA(...) _Pragma(#__VA_ARGS__)

// The statement may use `i`, `n`, `in`, `points` and `r`.
#define CHECK(type, operator, initial, ...)                                                        \
  for (int n = 1; n <= N; n += n < 20 ? 3 : 61) {                                                  \
    type r = initial;                                                                              \
    for (int i = 0; i < n; i++) { __VA_ARGS__; }                                                   \
    type wanted = r;                                                                               \
    r = initial;                                                                                   \
    PRAGMA(omp target teams distribute parallel for reduction(operator: r))                        \
    for (int i = 0; i < n; i++) { __VA_ARGS__; }                                                   \
    if (r != wanted) failures += printf("line %d is wrong for %d\n", __LINE__, n);                 \
  }

static void extremes(void) {
  CHECK(double, max, -1e9, if (in[i] - 300.0 > r) r = in[i] - 300.0)
  CHECK(float, min, 1e9f, float x = in[i] + 7.0f; r = r < x ? r : x)
  CHECK(double, max, 0, if (in[i] % 3) for (int k = 0; k < n; k++) r = fmax(r, in[i + k] - k))
  CHECK(int, min, 999, for (int k = 0; k < in[i] % 4; k++) if (in[i + k] - i < r) r = in[i + k] - i)
  CHECK(float, max, 0, float near = 1e9f;
        for (int k = 0; k < n; k += 9) near = fminf(near, distance(points[i], points[k]));
        r = near > r ? near : r)
}

static void bits(void) {
  CHECK(unsigned, ^, 5, for (int k = 0; k < in[i] % 4; k++) r ^= in[i + k] << k)
  CHECK(int, &, -1, for (int k = 0; k < in[i] % 3; k++) r &= ~(1 << (i + k) / 7))
}

// The C library has had vector forms of these for less long than of others.
static void calls(void) {
  CHECK(long, +, 0, r += lround(1e3 * tanh(in[i] / 99.0)) + lroundf(99 * atan2f(in[i], 7)))
}

int main(void) {
  for (int i = 0; i < 2 * N; i++) in[i] = (i * i * 31 + 100) % 251;
  for (int i = 0; i < N; i++) points[i] = (Point){in[i], in[i + N]};
  extremes();
  bits();
  calls();
  return failures != 0;
}

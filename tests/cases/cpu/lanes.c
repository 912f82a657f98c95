// Loops whose iterations run in vector lanes give what they give one at a time.
// FLAGS: -O2 -fferry-lanes=always
// FLAGS: -O3 -march=native -fferry-lanes=always
#include <limits.h>
#include <math.h>
#include <omp.h>
#include <stdio.h>

enum { N = 203, ROOM = 4 * N };

static int in[ROOM], out[ROOM], want[ROOM];
static int failures;

static void compare(int line, long sum, long wanted_sum) {
  int wrong = sum != wanted_sum;
  for (int i = 0; i < ROOM; i++) {
    wrong |= out[i] != want[i];
    out[i] = want[i] = -1;
  }
  if (wrong) failures += printf("line %d is wrong\n", line);
}

// The statement may use `i`, `n`, `in`, `to` and `sum`.
#define CHECK(...)                                                                                 \
  for (int n = 1; n <= N; n += n < 20 ? 3 : 61) {                                                  \
    long sum = 0;                                                                                  \
    int *to = want;                                                                                \
    for (int i = 0; i < n; i++) { __VA_ARGS__; }                                                   \
    long wanted_sum = sum;                                                                         \
    sum = 0, to = out;                                                                             \
    _Pragma("omp target teams distribute parallel for map(to[0:ROOM]) reduction(+: sum)")          \
    for (int i = 0; i < n; i++) { __VA_ARGS__; }                                                   \
    (void)to;                                                                                      \
    compare(__LINE__, sum, wanted_sum);                                                            \
  }

static void indices(void) {
  CHECK(int w = n / 7 + 1; to[i] = in[i / w] * 3 + in[i % w])
  CHECK(to[i] = in[(i - 50) / 16 + 9] + in[(i - 50) % 16 + 20])
  CHECK(to[i] = in[i >> 4] - in[i & 15] + in[i & ~7] + in[4 * i & 124])
  CHECK(to[n - i] = in[(unsigned char)(i + 200)] + in[(signed char)(i + 100) + 128])
  CHECK(to[3 * i] = in[(UINT_MAX - 9u + i) % 64] + in[(i - 5u) >> 28])
  CHECK(int zero = n < 0; if (zero) to[i] = in[i / zero]; else to[i] = i)
  CHECK(if (i > 2) for (int k = 0; k < n % 3 + 1; k++) to[i] += in[k * n + i - 3])
}

static void branches(void) {
  CHECK(if (in[i] % 3) to[i] = 1000 / (in[i] % 3); else to[N + i] = in[2 * i])
  CHECK(if (i == 11) to[0] = n; if (i >= 5 && i < n - 9) to[i] = in[i - 5])
  CHECK(switch (in[i] % 7) { case 0: case 3: to[i] = 5; break; case 1: to[i] = in[n]; [[fallthrough]];
                             case 6: to[N + i] = i; break; default: sum += i; })
  CHECK(const int *maybe = in[i] & 1 ? &in[i] : NULL; if (maybe) to[i] = maybe[N])
}

static void loops(void) {
  CHECK(int steps = 0; for (int x = in[i] + 1; x != 1; x = x % 2 ? 3 * x + 1 : x / 2) steps++; to[i] = steps)
  CHECK(int k = 0; while (k < n && in[k] != in[i] / 2) k++; to[i] = k)
  CHECK(__label__ done; for (int j = 0; j < in[i] % 5; j++) for (int k = j; k < n; k++) {
          if (in[k] > in[i]) continue;
          if (in[k] == 7) goto done;
          sum += in[k + i] - j;
        }
        to[i] = 1; done:;)
  CHECK(if (in[i] & 2) { unsigned h = i; for (int k = 0; k < n; k++) h = h * 33 + in[k]; to[i] = h >> 1; })
}

static void calls(void) {
  CHECK(to[i] = lround(1e3 * exp(in[i] % 5) * sin(i)) + lroundf(powf(2, i % 9) * cosf(0.0f * in[i])))
  CHECK(to[i] = __builtin_popcount(in[i]) + __builtin_clz(in[i] + 1) + (int)sqrt(in[i]) + (int)tan(i))
  CHECK(double s, c; __builtin_sincos(in[i], &s, &c); to[i] = lround(1e3 * s + 1e5 * fma(c, i, 1)))
  CHECK(if (in[i] % 2) __atomic_fetch_add(&to[in[i] % 9], i, __ATOMIC_RELAXED))
}

// Threads in a tile, with a value that lives across a barrier.
static void tile(int threads) {
#pragma omp target teams num_teams(2) thread_limit(threads)
  {
    int shared[ROOM];
#pragma omp parallel
    {
      int me = omp_get_thread_num(), own = in[me % 16] + in[me / 16];
      shared[me] = own;
#pragma omp barrier
      for (int k = 0; k < threads; k += 5) own += shared[k] * in[me + k];
      out[omp_get_team_num() * threads + me] = own;
    }
  }
  for (int i = 0; i < 2 * threads; i++) {
    int me = i % threads;
    want[i] = in[me % 16] + in[me / 16];
    for (int k = 0; k < threads; k += 5) want[i] += (in[k % 16] + in[k / 16]) * in[me + k];
  }
  compare(__LINE__, 0, 0);
}

int main(void) {
  for (int i = 0; i < ROOM; i++) in[i] = i * i * 31 % 251, out[i] = want[i] = -1;
  indices();
  branches();
  loops();
  calls();
  for (int threads = 1; threads < 2 * N; threads += 50) tile(threads);
  return failures != 0;
}

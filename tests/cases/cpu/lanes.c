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

static void edges(void) {
  CHECK(to[i] = in[i ? i - 1 : n - 1] + 2 * in[i == n - 1 ? 0 : i + 1] + 3 * in[(i + 5) % n])
  CHECK(for (int k = -n % 7; k < 4; k++) { int j = i + k; to[i] += in[j < 0 ? -j : j < n ? j : n - 1]; })
  CHECK(if (in[i] % 4) to[i + 9 < n ? i + 9 : N + i] = in[i < 30 ? 0 : i - 30])
  CHECK(int w = n / 5 + 1; for (int k = 0; k < n; k++) to[i] += in[i / w + k] ^ in[i % w + k])
}

static void rows(void) {
  CHECK(int w = n % 3 + 1; for (int k = 0; k < w; k++) to[i * w + k] = in[i * w + w - k] + k)
  CHECK(int row = in[i]; for (int k = 0; k < n; k++) sum += in[row + k] * in[2 * row + k])
}

__attribute__((noinline)) static void reverse(int *items, int count) {
  for (int k = 0; k < count / 2; k++) {
    int last = items[count - 1 - k];
    items[count - 1 - k] = items[k], items[k] = last;
  }
}

static void private_arrays(void) {
  CHECK(int t[N]; for (int k = 0; k < n; k++) t[k] = in[i + k];
        for (int k = 1; k < n; k++) t[k] += t[k - 1] / 2;
        to[i] = t[n - 1] + t[in[i] % n])
  CHECK(short bins[16] = {0}; for (int k = 0; k < n; k++) bins[in[i + k] % 16]++;
        to[i] = bins[3] + 256 * bins[i % 16])
  CHECK(long t[N]; for (int k = 0; k < n; k++) t[k] = i; for (int k = 0; k < n / 2; k++) t[k] = 0;
        for (int k = 0; k < n; k++) sum += t[k] * k)
  CHECK(if (in[i] % 3) { int t[9] = {0}; t[i % 9] = i; t[n % 9] += 2; to[i] = t[in[i] % 9]; })
  CHECK(int t[12]; __builtin_memcpy(t, in + i, sizeof t); reverse(t, n % 12); to[i] = t[i % 12])
  CHECK(struct { char tag; double x; } t[7]; for (int k = 0; k <= n % 7; k++) t[k].tag = i & 63, t[k].x = k;
        to[i] = t[i % (n % 7 + 1)].x + t[n % 7].tag)
  CHECK(int a[8], b[8], *from = a, *into = b; for (int k = 0; k < 8; k++) a[k] = in[i + k];
        for (int step = 0; step < in[i] % 4; step++) {
          for (int k = 0; k < 8; k++) into[k] = from[(k + n) % 8] + k;
          int *old = from; from = into, into = old;
        }
        to[i] = from[n % 8])
  CHECK(int stack[N], *top = stack; for (int k = 0; k < n; k++) if (in[i + k] & 1) *top++ = k;
        while (top != stack) to[i] = (to[i] * 3 + *--top) % 1000)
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

// Some threads never come to a barrier, and the others wait at different ones.
static void parted(int threads) {
  const int working = threads - threads / 3;
#pragma omp target teams num_teams(2) thread_limit(threads)
  {
    int shared[ROOM];
#pragma omp parallel
    {
      int me = omp_get_thread_num(), own = in[me];
      for (int round = 0; me < working && round < 3; round++) {
        if (in[me] & 1) {
          shared[me] = own + 1;
#pragma omp barrier
        } else {
          shared[me] = own;
#pragma omp barrier
          own ^= 1;
        }
        for (int k = round; k < working; k += 7) own += shared[k] % 5;
#pragma omp barrier
      }
      out[omp_get_team_num() * threads + me] = own;
    }
  }
  int shared[ROOM];
  for (int me = 0; me < threads; me++) want[me] = in[me];
  for (int round = 0; round < 3; round++) {
    for (int me = 0; me < working; me++) shared[me] = want[me] + (in[me] & 1);
    for (int me = 0; me < working; me++) {
      want[me] ^= !(in[me] & 1);
      for (int k = round; k < working; k += 7) want[me] += shared[k] % 5;
    }
  }
  for (int me = 0; me < threads; me++) want[threads + me] = want[me];
  compare(__LINE__, 0, 0);
}

int main(void) {
  for (int i = 0; i < ROOM; i++) in[i] = i * i * 31 % 251, out[i] = want[i] = -1;
  indices();
  branches();
  loops();
  edges();
  rows();
  private_arrays();
  calls();
  for (int threads = 1; threads < 2 * N; threads += 50) tile(threads), parted(threads);
  return failures != 0;
}

// Every form of loop runs the iterations that it runs without its directive.
#include "check.h"
#include <limits.h>
#include <stddef.h>

#define PRAGMA(...) _Pragma(#__VA_ARGS__)
#define MIX(value) ((unsigned long)(value) * 2654435761u + 1) * ((unsigned long)(value) + 7)
#define SAME(clauses, value, ...)                                                                  \
  do {                                                                                             \
    unsigned long want = 0, got = 0;                                                               \
    __VA_ARGS__ want += MIX(value);                                                                \
    PRAGMA(omp parallel for reduction(+ : got) clauses)                                            \
    __VA_ARGS__ got += MIX(value);                                                                 \
    CHECK(got == want);                                                                            \
  } while (0)

static void single_loops(int n, int three) {
  int i, a[64];
  SAME(, i, for (i = 0; i < n; i++));
  SAME(, i, for (i = n; i > -n; i -= three));
  SAME(, i, for (i = -n; n >= i; i = three + i));
  SAME(, i, for (i = n; i != 0; --i));
  SAME(, i, for (i = n; i < 0; i++));
  SAME(, i, for (i = n; i >= 0; i += -three));
  SAME(, i, for ((i) = 0; (i < n + three); i = i + n / 4 - 1));
  SAME(, k, for (int k = INT_MIN; k < INT_MAX - (1 << 28); k += 1 << 28));
  SAME(, k, for (unsigned k = UINT_MAX - 40; k < UINT_MAX - 3; k += three));
  SAME(, k, for (unsigned k = INT_MAX - 5u; k <= INT_MAX + 5u; k++));
  SAME(, k, for (size_t k = n; k > 0; k--));
  SAME(, k, for (long k = -(1L << 40); k < 1L << 40; k += 1L << 37));
  SAME(, k, for (signed char k = -100; k < 100; k += 7));
  SAME(, k, for (unsigned char k = 250; k > 10; k -= 9));
  SAME(, k, for (__int128 k = -5; k < n; k += 2));
  SAME(, k, for (int k = 0; k < n / 3.0; k++));
  SAME(, k, for (int k = n; k >= -2.5; k--));
  SAME(, p - a, for (int *p = a; p < a + n; p += three));
  SAME(, p - a, for (const int *p = a + n; p != a; p--));
  SAME(schedule(dynamic, three), i, for (i = 0; i <= n; i++));
  SAME(schedule(monotonic : guided), i, for (i = 0; i <= n; i++));
  SAME(schedule(runtime), i, for (i = 0; i <= n; i++));
  SAME(schedule(simd : static, 5), i, for (i = 0; i <= n; i++));
}

static void nests(int n, int three) {
  int i, j;
  SAME(collapse(2), i * 100 + j, for (i = 0; i < n; i++) for (j = n; j > 0; j -= three));
  SAME(collapse(2), i * 100 + j, for (i = 0; i < n; i++) for (j = 0; j < 0; j++));
  SAME(collapse(2), i * 100 + j, for (i = 0; i < n; i++) for (j = 0; j < i; j++));
  SAME(collapse(2), i * 100 + j, for (i = n; i >= 0; i -= 2) for (j = 2 * i - 9; j < n - i; j += three));
  SAME(collapse(2), p * 100 + q, for (unsigned p = 0; p < 9; p++) for (unsigned q = p; q < 9 - p; q++));
  SAME(collapse(3), i * 10000 + j * 100 + k,
       for (i = 0; i < n; i++) for (j = i; j < n; j += three) for (int k = i; k <= (j + 1) * 2; k++));
}

static void last_values(int n) {
  int i = -1, j = -1, x = -1, last_odd = -1, at = 5, *p, a[100];
#pragma omp parallel for collapse(2) lastprivate(i, j, x)
  for (i = 0; i < n; i += 2)
    for (j = 10; j > 0; j -= 3) x = i * 100 + j;
  CHECK(i == 22 && j == -2 && x == 2001);
#pragma omp parallel for collapse(2) lastprivate(x) schedule(dynamic)
  for (i = 0; i < n; i++)
    for (j = i; j < 7; j++) x = i * 100 + j;
  CHECK(x == 606);
#pragma omp parallel for lastprivate(conditional : last_odd) schedule(static, 1)
  for (i = 0; i < n; i++)
    if (i % 2 && i < 16) last_odd = i;
  CHECK(last_odd == 15);
  p = a;
#pragma omp parallel for simd linear(at : 2) linear(p)
  for (i = 0; i < n; i++) {
    *p++ = at;
    at += 2;
  }
  CHECK(i == n && at == 5 + 2 * n && p == a + n && a[0] == 5 && a[20] == 45);
}

static void code_between_loops(int n) {
  int sum = 0;
#pragma omp parallel for collapse(2) reduction(+ : sum)
  for (int i = 0; i < n; i++) {
    int square = i * i;
    for (int j = 0; j < 4; j++) {
      if (j == 2) continue;
      sum += square;
    }
  }
  CHECK(sum == 3 * 2870);
}

static void transformations(int n) {
  int order[6 * 5], next = 0, sum = 0;
#pragma omp tile sizes(4, 2)
  for (int i = 0; i < 6; i++)
    for (int j = 0; j < 5; j++) order[next++] = i * 10 + j;
  CHECK(next == 30 && order[2] == 10 && order[8] == 2 && order[16] == 4 && order[20] == 40);
#pragma omp parallel for collapse(3) reduction(+ : sum)
#pragma omp tile sizes(4, 2)
  for (int i = 0; i < n; i++)
    for (int j = 0; j < 5; j++) sum += i * j;
  CHECK(sum == 2100);
  int owner[21];
#pragma omp parallel for schedule(static, 1) num_threads(2)
#pragma omp unroll partial(4)
  for (int i = 0; i < n; i++) owner[i] = omp_get_thread_num();
  CHECK(owner[3] == 0 && owner[4] == 1 && owner[20] == 1);
#pragma omp unroll full
  for (int i = 0; i < 4; i++) sum += i;
  CHECK(sum == 2106);
}

static void dependences(int n) {
  static long paths[21][21];
#pragma omp parallel for ordered(2)
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
#pragma omp ordered depend(sink : i - 1, j) depend(sink : i, j - 1)
      paths[i][j] = i && j ? paths[i - 1][j] + paths[i][j - 1] : 1;
#pragma omp ordered depend(source)
    }
  CHECK(paths[20][20] == 137846528820);
  int chain = 0;
#pragma omp parallel for ordered(1) schedule(dynamic)
  for (int i = n; i > 0; i -= 2) {
#pragma omp ordered doacross(sink : omp_cur_iteration - 1)
    chain = chain * 2 + i;
#pragma omp ordered doacross(source :)
  }
  CHECK(chain == 38915);
}

static void scans(int n) {
  int sum = 100, inclusive[21], exclusive[21];
#pragma omp parallel for reduction(inscan, + : sum)
  for (int i = 0; i < n; i++) {
    sum += i;
#pragma omp scan inclusive(sum)
    inclusive[i] = sum;
  }
  CHECK(inclusive[0] == 100 && inclusive[20] == 310 && sum == 310);
#pragma omp simd reduction(inscan, + : sum)
  for (int i = 0; i < n; i++) {
    exclusive[i] = sum;
#pragma omp scan exclusive(sum)
    sum += 2;
  }
  CHECK(exclusive[0] == 310 && exclusive[20] == 350 && sum == 352);
}

int main(void) {
  single_loops(21, 3);
  nests(21, 3);
  last_values(21);
  code_between_loops(21);
  transformations(21);
  dependences(21);
  scans(21);
  return failures;
}

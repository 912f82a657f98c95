#include <omp.h>
#include <stdio.h>
#include <string.h>

enum { MOST = 100, REACH = 1 << 15 };

// Iteration `i` owns one row of `rows`, and one column of `columns`.
typedef struct { unsigned rows[MOST * 4], columns[4 * MOST], sum, best; } Results;
typedef void Loop(int n, int w, const unsigned *in, Results *results);

#define MIN(a, b) ({ __auto_type x = (a); __auto_type y = (b); x < y ? x : y; })
#define MAX(a, b) ({ __auto_type p = (a); __auto_type q = (b); p > q ? p : q; })

__attribute__((noinline)) static void stir(unsigned char *bytes, unsigned by) { *bytes ^= by & 31; }

#define PLAIN(...) for (int i = 0; i < n; i++) { __VA_ARGS__ }
#define CLAUSES map(to: in[-REACH : 2 * REACH]) map(rows[:4 * MOST], columns[:4 * MOST]) \
                reduction(+: sum) reduction(max: best)
#define PRAGMA(...) _Pragma(#__VA_ARGS__)
#define OMP(...) PRAGMA(omp __VA_ARGS__)
#define FLAT(...) OMP(target teams distribute parallel for CLAUSES) PLAIN(__VA_ARGS__)
#define COLLAPSED(...)                                                     \
  OMP(target teams distribute parallel for collapse(2) CLAUSES)            \
  for (int row = 0; row < 2; row++)                                        \
    for (int column = 0; column < n / 2; column++) {                       \
      int i = row * (n / 2) + column;                                      \
      __VA_ARGS__                                                          \
    }
#define THREADS(...)                                                       \
  unsigned totals[2][MOST];                                                \
  OMP(target teams num_teams(2) thread_limit(n / 2) map(from: totals)      \
      map(to: in[-REACH : 2 * REACH]) map(rows[:4 * MOST], columns[:4 * MOST])) \
  OMP(parallel) {                                                          \
    int i = omp_get_team_num() * (n / 2) + omp_get_thread_num();           \
    unsigned sum = 0, best = 0;                                            \
    { __VA_ARGS__ }                                                        \
    totals[0][i] = sum, totals[1][i] = best;                               \
  }                                                                        \
  for (int i = 0; i < n; i++) sum += totals[0][i], best = MAX(best, totals[1][i]);

#define FUNCTION(name, ...)                                                \
  static void name(int n, int w, const unsigned *in, Results *results) {   \
    unsigned *rows = results->rows, *columns = results->columns, sum = 0, best = 0; \
    __VA_ARGS__                                                            \
    results->sum = sum, results->best = best;                              \
  }
#define DEFINE(seed, SHAPE, ...)                                           \
  __attribute__((optnone, noinline)) FUNCTION(plain_##seed, PLAIN(__VA_ARGS__)) \
  FUNCTION(offloaded_##seed, SHAPE(__VA_ARGS__))
#define CHECK(seed) check(seed, plain_##seed, offloaded_##seed)

static int failures;

static void check(int seed, Loop *plain, Loop *offloaded) {
  static unsigned input[2 * REACH];
  for (unsigned i = 0; i < 2 * REACH; i++) input[i] = (i + seed) * i * 2654435761u >> 20;
  for (int n = 2; n <= MOST; n += n < 20 ? 6 : 20) {
    Results wanted = {0}, got = {0};
    int w = 1 + (seed + n) * 7 % 37;
    plain(n, w, input + REACH, &wanted);
    offloaded(n, w, input + REACH, &got);
    if (memcmp(&wanted, &got, sizeof got)) failures = 1, printf("seed %d is wrong for n = %d\n", seed, n);
  }
}

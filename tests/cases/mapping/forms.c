// List items of every form: iterators, strides, shapes, ragged tables, members and VLAs.
#include "check.h"

struct grid { int n, unused[64], total; double *data; int cells[4]; };

static void iterators(void) {
  int rows[3][2] = {{1, 2}, {3, 4}, {5, 6}}, *table[3] = {rows[2], rows[0], rows[1]};
#pragma omp target map(to: table) map(iterator(i = 2:-1:-1), tofrom: table[i][:2])
  for (int i = 0; i < 3; i++) table[i][1] += 10 * i;
  CHECK(rows[2][1] == 6 && rows[0][1] == 12 && rows[1][1] == 24);

  int **ragged = table;
#pragma omp target map(ragged[1:2][0:2])
  ragged[2][0] = ragged[1][0];
  CHECK(rows[1][0] == 1 && table[2] == rows[1] && !PRESENT(rows[0]));
}

static void updates(int n) {
  int m[n][6], *flat = &m[0][0], sum = 0;
  for (int i = 0; i < n * 6; i++) flat[i] = 0;
#pragma omp target data map(m)
  {
    for (int i = 0; i < n * 6; i++) flat[i] = 1;
#pragma omp target update to(m[0:2:2][1:2]) to((([n][6]) flat)[3][1::2])
#pragma omp target map(sum)
    for (int i = 0; i < n; i++)
      for (int j = 0; j < 6; j++) sum += m[i][j] * (10 * i + j);
  }
  CHECK(sum == 1 + 2 + 21 + 22 + 31 + 33 + 35);
}

static void members(void) {
  double data[2] = {1, 2};
  struct grid g = {2, {0}, 0, data, {1, 2, 3, 4}}, *p = &g;
#pragma omp target map(to: g.n, g.data[0:2], g.cells[1:2]) map(from: g.total)
  { g.total = g.data[g.n - 1] + g.cells[2]; g.n = 9; }
  CHECK(g.total == 5 && g.n == 2 && g.data == data);
#pragma omp target map(p->data[0:2]) map(to: (*p).n)
  p->data[0] = p->n;
  CHECK(data[0] == 2);
#pragma omp target map(((p))->cells[:]) map((data)[1:1])
  data[1] = p->cells[3]++;
  CHECK(data[1] == 4 && g.cells[3] == 5);
}

static const int constant[2] = {7, 8};
int global = 1;

static void defaults(void) {
  int scalar = 1, array[2] = {1, 1}, got = 0;
  struct { char c; double d; } small = {'a', 2};
#pragma omp target defaultmap(tofrom: scalar) defaultmap(to: aggregate)
  scalar = array[0] = global = 2;
  CHECK(scalar == 2 && array[0] == 1 && global == 2);
#pragma omp target firstprivate(array, small) map(got)
  { got = array[1]++ + small.d++ + constant[scalar - 1] + global++; scalar = 0; }
  CHECK(got == 13 && array[1] == 1 && small.d == 2 && scalar == 2 && global == 2);
#pragma omp target if(0) firstprivate(array)
  array[1] = scalar = 5;
  CHECK(array[1] == 1 && scalar == 2);
}

static int evaluations;
static int on_host_only(int n) { return evaluations++, n; }

// The clauses that shape the launch are evaluated once, by the host.
static void launch(const struct grid *unmapped) {
  int teams = 0, threads = 0;
#pragma omp target teams num_teams(on_host_only(unmapped->n)) map(teams)
  if (omp_get_team_num() == 0) teams = omp_get_num_teams();
#pragma omp target parallel num_threads(unmapped->n + 1) if(parallel: unmapped->n) map(threads)
  if (omp_get_thread_num() == 0) threads = omp_get_num_threads();
  CHECK(teams == 3 && threads == 4 && evaluations == 1);
}

// An unmapped scalar is still one variable for all teams.
static void league(void) {
  int next = 0, seen[64] = {0}, sum = 0;
#pragma omp target teams distribute parallel for num_teams(4)
  for (int i = 0; i < 64; i++) {
    int ticket;
#pragma omp atomic capture
    ticket = next++;
    seen[ticket] = 1;
  }
  for (int i = 0; i < 64; i++) sum += seen[i];
  CHECK(sum == 64 && next == 0);
}

int main(void) {
  league();
  iterators();
  updates(4);
  members();
  defaults();
  launch(&(struct grid){.n = 3});
  return failures;
}

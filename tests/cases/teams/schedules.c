// Each iteration runs once, where its clauses put it, and the last one's value survives.
#include <assert.h>
#include <limits.h>
#include <omp.h>

enum { N = 203 };

int main(void) {
  int team[N], thread[N], last = 0;
#pragma omp target teams distribute parallel for num_teams(3) num_threads(5) dist_schedule(static, 20) \
    schedule(static, 3) lastprivate(last) map(from: team, thread)
  for (int i = 0; i < N; i++) team[i] = omp_get_team_num(), thread[i] = omp_get_thread_num(), last = i;
  for (int i = 0; i < N; i++) assert(team[i] == i / 20 % 3 && thread[i] == i % 20 / 3 % 5);
  assert(last == N - 1);

#pragma omp target teams distribute num_teams(4) dist_schedule(static) map(from: team)
  for (int i = 0; i < N; i++) team[i] = omp_get_team_num();
  for (int i = 1; i < N; i++) assert(team[i] - team[i - 1] == (i == 51 || i == 102 || i == 153));

  int cells[3][4][5][6] = {0}, a, b;
#pragma omp target teams distribute parallel for collapse(4) lastprivate(a, b)
  for (a = 2; a >= 0; a--)
    for (b = 0; b < 8; b += 2)
      for (long c = 0; c < 5; c++)
        for (unsigned d = 10; d < 16; d++) cells[a][b / 2][c][d - 10] += a * 120 + b * 15 + c * 6 + d;
  for (int i = 0; i < 360; i++) assert(cells[i / 120][i / 30 % 4][i / 6 % 5][i % 6] == i + 10);
  assert(a == -1 && b == 8);

  long count = 0, sum = 0;
#pragma omp target teams distribute parallel for reduction(+: count, sum)
  for (int i = INT_MIN; i < INT_MAX - (1 << 24); i += 1 << 24) count++, sum += i;
  assert(count == 255 && sum == 255L * INT_MIN + (255L * 254 / 2 << 24));

  // More rows than one grid has.
  enum { ROWS = 70000 };
  static char visits[ROWS];
  volatile int one = 1;
  const int columns = one;
#pragma omp target teams distribute parallel for collapse(3) thread_limit(64)
  for (int i = 0; i < ROWS; i++)
    for (int j = 0; j < columns; j++)
      for (int k = 0; k < columns; k++) visits[i + j + k]++;
  for (int i = 0; i < ROWS; i++) assert(visits[i] == 1);
}

// Each iteration of a collapsed nest runs once, however the grid's size relates to the counts.
#include <assert.h>

enum { MOST = 7 * 11 * 13 };

static void visit(int planes, int rows, long columns, int teams, int threads) {
  int visits[MOST] = {0}, last = -1;
#pragma omp target teams distribute parallel for collapse(3) num_teams(teams) thread_limit(threads) \
    map(visits, last) lastprivate(last)
  for (int i = planes - 1; i >= 0; i--)
    for (unsigned char j = 0; j < rows; j++)
      for (long k = -3; k < 2 * columns - 3; k += 2) visits[last = (i * rows + j) * columns + (k + 3) / 2]++;
  for (int i = 0; i < MOST; i++) assert(visits[i] == (i < planes * rows * columns));
  assert(last == rows * columns - 1);

#pragma omp target teams distribute parallel for collapse(2) num_teams(teams) thread_limit(threads) \
    dist_schedule(static, 17) schedule(static, 3) map(visits)
  for (int i = 0; i < planes * rows; i++)
    for (int k = 0; k < columns; k++) visits[i * columns + k]--;
  for (int i = 0; i < MOST; i++) assert(visits[i] == 0);
}

int main(void) {
  const int shapes[][3] = {{7, 11, 13}, {1, 1, 1}, {100, 1, 3}, {3, 200, 1}, {2, 3, 160}};
  const int grids[][2] = {{1, 1}, {1, 13}, {3, 32}, {11, 13}, {2, 71}, {9, 128}};
  for (int s = 0; s < 5; s++)
    for (int g = 0; g < 6; g++) visit(shapes[s][0], shapes[s][1], shapes[s][2], grids[g][0], grids[g][1]);
}

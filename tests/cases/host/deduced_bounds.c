// A pointer to a variable-length array keeps its bounds in a region, though its type is deduced.
#include "check.h"

int main(int argc, char **argv) {
  int n = argc + 2;
  double grid[n][n];
  __auto_type rows = grid;
  unsigned long size = 0;
#pragma omp parallel for firstprivate(rows) reduction(max: size)
  for (int i = 0; i < n; i++) rows[i][1] = i, size = sizeof *rows;
  CHECK(size == 24 && grid[2][1] == 2 && argv);
#pragma omp task shared(size)
  size = sizeof rows[0] + rows[1][1];
#pragma omp taskwait
  CHECK(size == 25);
#pragma omp target teams distribute parallel for map(rows[0:n])
  for (int i = 0; i < n; i++) rows[i][2] = sizeof *rows;
  CHECK(grid[2][2] == 24);
  return failures;
}

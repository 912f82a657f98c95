// Each team has its own arrays, also where teams of one warp could share a block.
// FLAGS: -O2
// FLAGS: -O0 @ sim
#include <omp.h>

enum { ROWS = 6, LENGTH = 33 };
static volatile int length = LENGTH;
static int rows[ROWS][LENGTH];

static int pair[2];
#pragma omp declare target enter(pair)
#pragma omp allocate(pair) allocator(omp_pteam_mem_alloc)

// The variants of a kernel that calls this must not bring along a copy of the other.
static void clear_from_host(int last) {
  if (omp_is_initial_device()) {
#pragma omp target teams distribute parallel for map(rows)
    for (int j = 0; j <= last; j++) rows[0][j] = 0;
  }
}

int main(void) {
  int n = length, wrong = 0;
#pragma omp target teams distribute thread_limit(32) map(from : rows)
  for (int row = 0; row < ROWS; row++) {
    int mirror[n];
    if (n < 0) clear_from_host(n);
#pragma omp parallel for
    for (int j = 0; j < n; j++) mirror[n - 1 - j] = row * j;
#pragma omp parallel for
    for (int j = 0; j < n; j++) rows[row][j] = mirror[j];
  }
#pragma omp target teams distribute num_teams(2) thread_limit(64) map(rows)
  for (int row = 0; row < ROWS; row++) {
    long mirror[n];
    int last = -1;
#pragma omp parallel for reduction(max : last)
    for (int j = 0; j < n; j++) mirror[n - 1 - j] = rows[row][j], last = j > last ? j : last;
    if (last == n - 1) {
#pragma omp parallel for
      for (int j = 0; j < n; j++) rows[row][j] = mirror[j];
    }
  }
#pragma omp target teams distribute map(rows)
  for (int row = 0; row < ROWS; row++) {
#pragma omp parallel for
    for (int j = 0; j < 2; j++) pair[j] = row + j;
#pragma omp parallel for
    for (int j = 0; j < n; j++) rows[row][j] += pair[j % 2];
  }
  for (int row = 0; row < ROWS; row++)
    for (int j = 0; j < n; j++) wrong += rows[row][j] != row * j + row + j % 2;
  return wrong != 0;
}

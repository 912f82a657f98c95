// Rows of lengths that each team looks up get a warp each, and the sum needs no home.
// EXPLAIN: one team for each iteration
// EXPLAIN: all on the stack
// PTX: .reqntid 32, 4
// PTX-NOT: barrier.sync
#include <assert.h>

enum { ROWS = 23 };

int main(void) {
  int start[ROWS + 1];
  double sums[ROWS];
  for (int row = 0; row <= ROWS; row++) start[row] = 2 * row * row;
#pragma omp target teams distribute map(to: start) map(from: sums)
  for (int row = 0; row < ROWS; row++) {
    double sum = 0;
#pragma omp parallel for reduction(+: sum)
    for (int k = start[row]; k < start[row + 1]; k++) sum += k;
    sums[row] = sum;
  }
  for (int row = 0; row < ROWS; row++) assert(sums[row] == (4 * row + 2) * (start[row] + start[row + 1] - 1) / 2);
}

// A local that is only passed to a callee stays on the stack, and the loop becomes the grid.
// EXPLAIN: flat
// EXPLAIN: one thread for each iteration
// EXPLAIN: all on the stack
// PTX-NOT: bar
// PTX-NOT: div.
// PTX-NOT: .shared
#include <assert.h>

struct scale { float factor, offset, unused[4]; };

__attribute__((noinline)) static void fill(float *out, int value) { *out = value; }

int main(int argc, char **argv) {
  (void)argv;
  const int rows = 9 + argc, columns = 40 + argc;
  float cells[10][41];
  struct scale scale = {2, 1, {0}};
#pragma omp target teams distribute parallel for collapse(2) firstprivate(scale) map(from: cells)
  for (int i = 0; i < rows; i++)
    for (int j = 0; j < columns; j++) {
      float local;
      fill(&local, i * columns + j);
      cells[i][j] = scale.factor * local + scale.offset;
    }
  for (int i = 0; i < 410; i++) assert(cells[i / 41][i % 41] == 2 * i + 1);
}

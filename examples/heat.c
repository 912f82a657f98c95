// Heat diffusion on a square plate whose edges are held at zero, by explicit finite differences.
// The plate starts as one sine mode, which each step scales by a known factor, so the answer can be
// checked exactly. Run it as `heat [SIDE [STEPS]]`.
// ARGS: 48 10
// OUTPUT: correct
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static const double PI = 3.14159265358979323846, RATE = 0.2;

static double mode(int row, int column, int side) {
  return sin(PI * row / (side - 1)) * sin(PI * column / (side - 1));
}

static void step(int side, const double *now, double *next) {
#pragma omp target teams distribute parallel for collapse(2)
  for (int row = 1; row < side - 1; row++)
    for (int column = 1; column < side - 1; column++) {
      int at = row * side + column;
      next[at] = now[at] + RATE * (now[at - side] + now[at + side] + now[at - 1] + now[at + 1] - 4 * now[at]);
    }
}

int main(int argc, char **argv) {
  int side = argc > 1 ? atoi(argv[1]) : 512, steps = argc > 2 ? atoi(argv[2]) : 1000;
  if (side < 3 || side > 40000 || steps < 0) {
    fprintf(stderr, "usage: heat [SIDE [STEPS]], with SIDE from 3 to 40000\n");
    return 2;
  }
  int cells = side * side;
  double *even = calloc(cells, sizeof(double)), *odd = calloc(cells, sizeof(double));
  if (!even || !odd) {
    fprintf(stderr, "out of memory\n");
    return 2;
  }
  for (int row = 1; row < side - 1; row++)
    for (int column = 1; column < side - 1; column++) even[row * side + column] = mode(row, column, side);

  double decay = pow(1 - 8 * RATE * pow(sin(PI / (2 * (side - 1))), 2), steps), error = 0, heat = 0;
#pragma omp target data map(to: even[0:cells], odd[0:cells])
  {
    for (int i = 0; i < steps; i++) step(side, i % 2 ? odd : even, i % 2 ? even : odd);

    const double *plate = steps % 2 ? odd : even;
#pragma omp target teams distribute parallel for reduction(max: error) reduction(+: heat)
    for (int at = 0; at < cells; at++) {
      error = fmax(error, fabs(plate[at] - decay * mode(at / side, at % side, side)));
      heat += plate[at];
    }
  }

  int correct = error < 1e-10 && heat > 0;
  printf("%d x %d cells, %d steps: mean temperature %.6f, largest error %.1e: %s\n", side, side, steps,
         heat / cells, error, correct ? "correct" : "WRONG");
  free(even);
  free(odd);
  return !correct;
}

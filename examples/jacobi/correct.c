// Jacobi iteration for Poisson's equation on a square. It is correct, but slow; see docs/tutorial.md.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static double sweep(int n, const double *f, const double *u, double *next) {
  double change = 0;
#pragma omp target teams distribute parallel for collapse(2) \
    map(to: f[0:n*n], u[0:n*n]) map(next[0:n*n]) reduction(max: change)
  for (int x = 1; x < n - 1; x++)
    for (int y = 1; y < n - 1; y++) {
      int at = y * n + x;
      next[at] = (u[at - 1] + u[at + 1] + u[at - n] + u[at + n] + f[at]) / 4;
      change = fmax(change, fabs(next[at] - u[at]));
    }
  return change;
}

int main(void) {
  int n = 66, steps = 20;
  double *f = calloc(n * n, sizeof *f), *u = calloc(n * n, sizeof *u), *v = calloc(n * n, sizeof *v);
  double change = 0;
  f[n / 2 * n + n / 2] = 1;
  for (int step = 0; step < steps; step += 2) {
    sweep(n, f, u, v);
    change = sweep(n, f, v, u);
  }
  printf("centre %.6f, last change %.6f\n", u[n / 2 * n + n / 2], change);
  free(f), free(u), free(v);
}

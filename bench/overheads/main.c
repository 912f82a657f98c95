/* What host constructs cost, and four loops from real codes. Run as `overheads [SCALE]`, it prints
 * the name of each part and the seconds that one repetition of it takes, and checks the results. */
// OUTPUT: forces
#include <math.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

enum { GRID = 256, ROWS = 20000, PER_ROW = 16, BODIES = 512, ROUNDS = 7 };

static int wrong;
/* As in a real code, the compiler doesn't know the size. */
static volatile int side = GRID;
static double grid[2][GRID][GRID];
static double values[ROWS * PER_ROW], vector[ROWS], product[ROWS];
static int columns[ROWS * PER_ROW], row_start[ROWS + 1];
static double position[3][BODIES];

/* Something that no optimiser can remove. */
static inline void work(void) { __asm__ volatile("" ::: "memory"); }

static void parallel(int repeats) {
  for (int r = 0; r < repeats; r++) {
#pragma omp parallel
    work();
  }
}

static void for_static(int repeats) {
#pragma omp parallel
  for (int r = 0; r < repeats; r++) {
#pragma omp for
    for (int i = 0; i < 64; i++) work();
  }
}

static void for_dynamic(int repeats) {
#pragma omp parallel
  for (int r = 0; r < repeats; r++) {
#pragma omp for schedule(dynamic, 4)
    for (int i = 0; i < 64; i++) work();
  }
}

static void barrier(int repeats) {
#pragma omp parallel
  for (int r = 0; r < repeats; r++) {
#pragma omp barrier
  }
}

static void reduction(int repeats) {
  for (int r = 0; r < repeats; r++) {
    int threads = 0;
    double halves = 0;
#pragma omp parallel reduction(+ : threads, halves)
    {
      threads += 1;
      halves += 0.5;
    }
    wrong |= threads != 2 * halves;
  }
}

static void task(int repeats) {
#pragma omp parallel
  for (int r = 0; r < repeats; r++) {
#pragma omp task firstprivate(r)
    __asm__ volatile("" ::"r"(r));
#pragma omp taskwait
  }
}

static inline double relax(int i, int j, double (*to)[GRID], double (*from)[GRID]) {
  to[i][j] = 0.25 * (from[i - 1][j] + from[i + 1][j] + from[i][j - 1] + from[i][j + 1]);
  return fabs(to[i][j] - from[i][j]);
}

/* The grid holds i * i + 2 * j, so each inner point rises by a half. */
static void check_change(int n, double change) { wrong |= change != 0.5 * (n - 2) * (n - 2); }

static void jacobi(int repeats) {
  for (int r = 0, n = side; r < repeats; r++) {
    double change = 0;
#pragma omp parallel for reduction(+ : change)
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < n - 1; j++) change += relax(i, j, grid[1], grid[0]);
    check_change(n, change);
  }
}

/* Clang divides in every iteration to find i and j. Ferry divides once for each chunk. */
static void jacobi_collapsed(int repeats) {
  for (int r = 0, n = side; r < repeats; r++) {
    double change = 0;
#pragma omp parallel for collapse(2) reduction(+ : change)
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < n - 1; j++) change += relax(i, j, grid[1], grid[0]);
    check_change(n, change);
  }
}

static void sparse_product(int repeats) {
  for (int r = 0; r < repeats; r++) {
#pragma omp parallel for schedule(guided)
    for (int row = 0; row < ROWS; row++) {
      double sum = 0;
      for (int k = row_start[row]; k < row_start[row + 1]; k++)
        sum += values[k] * vector[columns[k]];
      product[row] = sum;
    }
    wrong |= product[r % ROWS] != row_start[r % ROWS + 1] - row_start[r % ROWS];
  }
}

/* The forces between pairs cancel. */
static void forces(int repeats) {
  for (int r = 0; r < repeats; r++) {
    double total = 0;
#pragma omp parallel for reduction(+ : total)
    for (int i = 0; i < BODIES; i++) {
      double force = 0;
#pragma omp simd reduction(+ : force)
      for (int j = 0; j < BODIES; j++) {
        double x = position[0][j] - position[0][i], y = position[1][j] - position[1][i];
        double z = position[2][j] - position[2][i], square = x * x + y * y + z * z + 1;
        force += x / (square * square);
      }
      total += force;
    }
    wrong |= !(fabs(total) < 1e-6);
  }
}

static void measure(const char *name, void (*part)(int), int repeats) {
  double best = INFINITY;
  for (int round = 0; round < ROUNDS; round++) {
    double start = omp_get_wtime();
    part(repeats);
    best = fmin(best, (omp_get_wtime() - start) / repeats);
  }
  printf("%s %g\n", name, best);
}

int main(int argc, char **argv) {
  int scale = argc > 1 ? atoi(argv[1]) : 1;
  if (scale < 1 || scale > 10000) return fprintf(stderr, "SCALE is from 1 to 10000\n"), 2;
  for (int i = 0; i < GRID; i++)
    for (int j = 0; j < GRID; j++) grid[0][i][j] = i * i + 2 * j;
  for (int row = 0; row < ROWS; row++) {
    row_start[row + 1] = row_start[row] + 1 + row % PER_ROW;
    vector[row] = 2;
    for (int k = row_start[row]; k < row_start[row + 1]; k++)
      values[k] = 0.5, columns[k] = (int)(k * 7919L % ROWS);
  }
  for (int i = 0; i < 3 * BODIES; i++) position[i % 3][i / 3] = i * 37 % 101 / 10.0;

  measure("parallel", parallel, 100 * scale);
  measure("for", for_static, 100 * scale);
  measure("for_dynamic", for_dynamic, 50 * scale);
  measure("barrier", barrier, 200 * scale);
  measure("reduction", reduction, 100 * scale);
  measure("task", task, 400 * scale);
  measure("jacobi", jacobi, 2 * scale);
  measure("jacobi_collapsed", jacobi_collapsed, 2 * scale);
  measure("sparse_product", sparse_product, scale);
  measure("forces", forces, scale);
  return wrong;
}

// The plate of heat.c, cut into bands of rows, one for each MPI rank. Before each step the ranks
// swap their edge rows, and only those leave the device. Run it as `heat_mpi [SIDE [STEPS]]`.
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

static const double PI = 3.14159265358979323846, RATE = 0.2;

// A band has `rows` rows of its own, between two rows that mirror its neighbours or the plate's edge.
typedef struct {
  int side, rows, above, below;
} Band;

static void swap_edges(Band band, double *cells) {
  int side = band.side, last = band.rows * side;
#pragma omp target update from(cells[side:side], cells[last:side])
  MPI_Sendrecv(cells + side, side, MPI_DOUBLE, band.above, 0, cells + last + side, side, MPI_DOUBLE,
               band.below, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Sendrecv(cells + last, side, MPI_DOUBLE, band.below, 1, cells, side, MPI_DOUBLE, band.above, 1,
               MPI_COMM_WORLD, MPI_STATUS_IGNORE);
#pragma omp target update to(cells[0:side], cells[last + side:side])
}

static void step(int rows, int side, const double *now, double *next) {
#pragma omp target teams distribute parallel for collapse(2)
  for (int row = 1; row <= rows; row++)
    for (int column = 1; column < side - 1; column++) {
      int at = row * side + column;
      next[at] = now[at] + RATE * (now[at - side] + now[at + side] + now[at - 1] + now[at + 1] - 4 * now[at]);
    }
}

int main(int argc, char **argv) {
  int rank, ranks;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  int side = argc > 1 ? atoi(argv[1]) : 512, steps = argc > 2 ? atoi(argv[2]) : 1000;
  if (side < ranks + 2 || side > 40000 || steps < 0) {
    fprintf(stderr, "usage: heat_mpi [SIDE [STEPS]], with SIDE from %d to 40000\n", ranks + 2);
    MPI_Abort(MPI_COMM_WORLD, 2);
  }
  int offset = (side - 2) * rank / ranks, rows = (side - 2) * (rank + 1) / ranks - offset;
  Band band = {side, rows, rank > 0 ? rank - 1 : MPI_PROC_NULL, rank < ranks - 1 ? rank + 1 : MPI_PROC_NULL};
  int count = (rows + 2) * side;
  double *now = calloc(count, sizeof(double)), *next = calloc(count, sizeof(double));
  if (!now || !next) MPI_Abort(MPI_COMM_WORLD, 2);
  for (int row = 1; row <= rows; row++)
    for (int column = 1; column < side - 1; column++)
      now[row * side + column] = sin(PI * (offset + row) / (side - 1)) * sin(PI * column / (side - 1));

#pragma omp target enter data map(to: now[0:count], next[0:count])
  for (int i = 0; i < steps; i++) {
    swap_edges(band, now);
    step(rows, side, now, next);
    double *spare = now;
    now = next;
    next = spare;
  }
  double mine = 0, heat;
#pragma omp target teams distribute parallel for reduction(+: mine)
  for (int at = side; at < count - side; at++) mine += now[at];
#pragma omp target exit data map(release: now[0:count], next[0:count])

  MPI_Reduce(&mine, &heat, 1, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);
  if (rank == 0) printf("%d x %d cells, %d steps: mean temperature %.6f\n", side, side, steps, heat / side / side);
  free(now);
  free(next);
  MPI_Finalize();
  return 0;
}

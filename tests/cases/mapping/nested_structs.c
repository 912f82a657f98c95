// Members behind several pointers, in arrays and unions, flexible arrays, and pointers in globals.
#include "check.h"
#include <stdlib.h>

typedef struct { int length; double *data; } Vector;
typedef struct { Vector own, *other, pair[2]; union { int whole; float real; }; int tail[]; } Mesh;
#pragma omp declare mapper(pieces: Vector v) map(v.length) map(iterator(i = 0:v.length), tofrom: v.data[i])

#pragma omp declare target
double *weights;
#pragma omp end declare target
int linked[4] = {1, 2, 3, 4};
#pragma omp declare target link(linked)
static double weigh(int i) { return weights[i] * linked[i]; }

int main(void) {
  double x[4] = {1, 2, 3, 4}, y[4] = {5, 6, 7, 8}, z[2] = {0};
  Vector other = {4, y};
  Mesh *mesh = calloc(1, sizeof *mesh + 4 * sizeof(int));
  mesh->own = (Vector){4, x}, mesh->other = &other, mesh->pair[1] = (Vector){2, z};
  mesh->whole = 3, mesh->tail[2] = 6;
#pragma omp target map(mesh->own.data[:4], mesh->own.length, mesh->other[:1], mesh->other->data[:4]) \
    map(mesh->pair[1].data[:2], mesh->whole, mesh->tail[:4])
  mesh->pair[1].data[1] = mesh->own.data[mesh->own.length - 1] + mesh->other->data[0] + mesh->whole + mesh->tail[2];
  CHECK(z[1] == 18 && mesh->other == &other && other.data == y);

#pragma omp target map(mapper(pieces), tofrom: other)
  for (int i = 0; i < other.length; i++) other.data[i] *= 2;
  CHECK(y[0] == 10 && y[3] == 16);

  weights = y;
#pragma omp target data map(to: weights[:4])
#pragma omp target map(to: linked[1:2])
  x[0] = weigh(2);
  CHECK(x[0] == 42 && !PRESENT(y) && !PRESENT(linked + 1));

  // The kernel also uses what lies on the way to each item.
  Vector *vector = &mesh->own;
#pragma omp target map(vector->data[:vector->length])
  for (int i = 0; i < vector->length; i++) vector->data[i] = vector->length;
#pragma omp target map(mesh->other->data[:4])
  mesh->other->data[1] = mesh->whole;
#pragma omp target map(mesh[:1], mesh->tail[:4])
  mesh->tail[3] = mesh->whole;
  CHECK(x[3] == 4 && y[1] == 3 && mesh->tail[3] == 3 && other.data == y);
  free(mesh);
  return failures;
}

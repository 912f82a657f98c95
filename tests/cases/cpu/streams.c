/* Arrays so large that their stores go past the caches, at any alignment and in any loop shape. */
// FLAGS: -O2
// FLAGS: -O3 -march=native
// ENV: OMP_NUM_THREADS=2
#include <stdlib.h>

enum { SIDE = 1500, COUNT = SIDE * SIDE, BYTES = 17 << 20 };

static int rows(double *out, const double *in) {
#pragma omp target teams distribute parallel for collapse(2) map(tofrom: out[:COUNT]) map(to: in[:COUNT])
  for (int i = 1; i < SIDE - 1; i++)
    for (int j = 1; j < SIDE - 1; j++) out[i * SIDE + j] = in[i * SIDE + j - 1] + in[i * SIDE + j + 1];
  for (int i = 0; i < SIDE; i++)
    for (int j = 0; j < SIDE; j++) {
      int is_inside = i > 0 && i < SIDE - 1 && j > 0 && j < SIDE - 1;
      if (out[i * SIDE + j] != (is_inside ? 2 * (i * SIDE + j) : 0)) return 1;
    }
  return 0;
}

/* The caller passes one array twice, so the later store must win and the load must see it. */
static int aliased(double *first, double *second, const double *seen, double *copy) {
#pragma omp target data map(from: first[:COUNT], copy[:COUNT])
#pragma omp target teams distribute parallel for
  for (int i = 0; i < COUNT; i++) {
    first[i] = i;
    second[i] = i / SIDE;
    copy[i] = seen[i] + 1;
  }
  for (int i = 0; i < COUNT; i++)
    if (first[i] != i / SIDE || copy[i] != i / SIDE + 1) return 2;
  return 0;
}

static int odd_bytes(unsigned char *bytes) {
#pragma omp target teams distribute parallel for map(tofrom: bytes[:BYTES])
  for (int i = 3; i < BYTES - 5; i++) bytes[i] = (unsigned char)(i | 1);
  for (int i = 0; i < BYTES; i++)
    if (bytes[i] != (i >= 3 && i < BYTES - 5 ? (unsigned char)(i | 1) : 0)) return 3;
  return 0;
}

int main(void) {
  double *a = calloc(COUNT, sizeof *a), *b = calloc(COUNT, sizeof *b);
  for (int i = 0; i < COUNT; i++) b[i] = i;
  int wrong = rows(a, b);
  if (!wrong) wrong = aliased(a, a, a, b);
  return wrong ? wrong : odd_bytes(calloc(BYTES, 1));
}

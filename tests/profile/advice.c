// One slow habit for each kind of advice. The first argument names it, and a second one mends it.
#include <stdlib.h>
#include <string.h>

enum { N = 16384, SIDE = 128, STEPS = 10 };
static float in[N], out[N], sum;

static void add(int step) {
#pragma omp target teams distribute parallel for map(to: in) map(from: out)
  for (int i = 0; i < N; i++) out[i] = in[i] + step;
}

static void repeated_copy(int mended) {
#pragma omp target data map(to: in) if(mended)
#pragma omp target data map(from: out)
  for (int step = 0; step < STEPS; step++) add(step);
}

// Its twin has the same copies, and needs them.
static void unread_copy(int mended) {
#pragma omp target data map(to: in) map(alloc: out)
  for (int step = 0; step < STEPS; step++) {
    add(step);
#pragma omp target update from(out)
    if (mended) sum += ((volatile float *)out)[N / 2];
  }
}

static void repeated_allocation(int mended) {
#pragma omp target data map(alloc: out) if(mended)
  for (int step = 0; step < STEPS; step++) {
#pragma omp target teams distribute parallel for map(alloc: out)
    for (int i = 0; i < N; i++) out[i] = step;
  }
}

static void few_teams(int mended) {
#pragma omp target teams distribute parallel for num_teams(mended ? 64 : 1) map(from: out)
  for (int i = 0; i < N; i++) {
    float x = i;
    for (int k = 0; k < 50; k++) x = x * 0.5f + 1;
    out[i] = x;
  }
}

static void uncoalesced(int mended) {
  int along = mended ? 1 : SIDE, across = mended ? SIDE : 1;
#pragma omp target teams distribute parallel for collapse(2) map(from: out)
  for (int r = 0; r < SIDE; r++)
    for (int c = 0; c < SIDE; c++) out[r * across + c * along] = c;
}

static void fill(float *row, int depth) {
#pragma omp parallel for
  for (int c = 0; c < SIDE; c++) row[depth * SIDE + c] = c;
  if (depth > 0) fill(row, depth - 1);
}

static void generic_mode(int mended) {
  if (mended) return add(0);
#pragma omp target teams distribute map(out)
  for (int r = 0; r < 16; r++) fill(out + r * 4 * SIDE, r % 4);
}

int main(int argc, char **argv) {
  if (argc < 2) return 2;
  if (!strcmp(argv[1], "repeated-copy")) repeated_copy(argc > 2);
  if (!strcmp(argv[1], "unread-copy")) unread_copy(argc > 2);
  if (!strcmp(argv[1], "repeated-allocation")) repeated_allocation(argc > 2);
  if (!strcmp(argv[1], "few-teams")) few_teams(argc > 2);
  if (!strcmp(argv[1], "uncoalesced")) uncoalesced(argc > 2);
  if (!strcmp(argv[1], "generic-mode")) generic_mode(argc > 2);
  return 0;
}

// What only serves kernels is no result, even if the last launch updates it for a round that never comes.
// OUTPUT-NOT: warning[
#include <omp.h>

typedef struct { _Alignas(16) float x; float y, z; } Vector;

int main(void) {
  double x[64] = {0}, direction[64] = {0};
#pragma omp target data map(tofrom: x) map(to: direction)
  for (int round = 0; round < 3; round++) {
#pragma omp target teams distribute parallel for
    for (int i = 0; i < 64; i++) x[i] += direction[i];
#pragma omp target teams distribute parallel for
    for (int i = 0; i < 64; i++) direction[i] = 1 + direction[i] / 2;
  }

  int counts[8] = {0};
  omp_lock_t locks[8];
#pragma omp target parallel num_threads(64) map(tofrom: counts) map(alloc: locks)
  {
#pragma omp for
    for (int i = 0; i < 8; i++) omp_init_lock(&locks[i]);
#pragma omp for
    for (int i = 0; i < 128; i++) {
      omp_set_lock(&locks[i % 8]);
      counts[i % 8]++;
      omp_unset_lock(&locks[i % 8]);
    }
  }

  Vector points[16];
#pragma omp target teams distribute parallel for map(from: points)
  for (int i = 0; i < 16; i++) points[i].x = points[i].y = points[i].z = i;
  return x[1] != 2.5 || counts[3] != 16 || points[5].z != 5;
}

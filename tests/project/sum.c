#include "sum.h"

long weighted_sum(const int *values, int count) {
  long sum = 0;
#pragma omp target teams distribute parallel for reduction(+: sum) map(to: values[0:count])
  for (int i = 0; i < count; i++) sum += weight(i) * values[i];
  return sum;
}

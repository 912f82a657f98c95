/* A short file without directives, for which a compiler's start-up counts most. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static int compare(const void *left, const void *right) {
  double x = *(const double *)left, y = *(const double *)right;
  return (x > y) - (x < y);
}

void summarize(double *values, int count) {
  double mean = 0, variance = 0;
  for (int i = 0; i < count; i++) mean += values[i] / count;
  for (int i = 0; i < count; i++) variance += (values[i] - mean) * (values[i] - mean) / count;
  qsort(values, count, sizeof *values, compare);
  printf("median %g, mean %g, deviation %g\n", values[count / 2], mean, sqrt(variance));
}

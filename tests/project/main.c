// Fills an array on the device alone, so the sum is right only if the library shares our mappings.
#include <omp.h>
#include <stdio.h>

#include "sum.h"

int main(void) {
  int values[100] = {0}, on_host = 1;
#pragma omp target data map(to: values)
  {
#pragma omp target map(from: on_host)
    {
      for (int i = 0; i < 100; i++) values[i] = i * weight(i);
      on_host = omp_is_initial_device();
    }
    printf("sum %ld, on %s\n", weighted_sum(values, 100), on_host ? "the host" : "a device");
  }
  return 0;
}

#include <cstdio>

#include "sum.h"

int main() {
  int values[100];
  for (int i = 0; i < 100; i++) values[i] = i * weight(i);
  std::printf("sum %ld, from C++\n", weighted_sum(values, 100));
}

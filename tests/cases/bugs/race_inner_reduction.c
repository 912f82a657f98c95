// Each team has its own sum, but not each thread. The first term changes nothing.
// OUTPUT: reduction(OPERATOR: sum)
int main(void) {
  int sum = 0;
#pragma omp target teams distribute reduction(+: sum)
  for (int i = 0; i < 4; i++) {
#if FIXED
#pragma omp parallel for reduction(+: sum)
#else
#pragma omp parallel for
#endif
    for (int j = 0; j < 64; j++) sum += j; // BUG: race
  }
  return sum != 4 * 2016;
}

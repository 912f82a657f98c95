// The second number of an array section is its length, and the first its start.
// OUTPUT: element 9 of `a[10:20]`, before its start
// OUTPUT: holds elements 10 to 29
int main() {
  double *a = new double[40](), *slope = new double[40];
#if FIXED
#pragma omp target teams distribute parallel for map(to: a[9:21]) map(from: slope[10:20])
#else
#pragma omp target teams distribute parallel for map(to: a[10:20]) map(from: slope[10:20])
#endif
  for (int i = 10; i < 30; i++)
    slope[i] = a[i] - a[i - 1]; // BUG: out-of-bounds
  return slope[10] != 0;
}

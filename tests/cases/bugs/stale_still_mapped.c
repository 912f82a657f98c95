// An `enter data` too many keeps `from` from copying.
// OUTPUT: it is still on the device when the program ends
// OUTPUT: match each `enter data` with an `exit data`
int main(void) {
  int a[64] = {0};
#pragma omp target enter data map(to: a)
#if !FIXED
#pragma omp target enter data map(to: a)
#endif
#pragma omp target teams distribute parallel for
  for (int i = 0; i < 64; i++) a[i] = i; // BUG: stale
#pragma omp target exit data map(from: a)
  return a[0];
}

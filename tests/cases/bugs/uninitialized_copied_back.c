// The kernel leaves the ends alone, so `from` brings garbage back for them.
// EXIT: 0
int main(void) {
  double a[32] = {0};
#if FIXED
#pragma omp target teams distribute parallel for map(tofrom: a)
#else
#pragma omp target teams distribute parallel for map(from: a) // BUG: uninitialized
#endif
  for (int i = 1; i < 31; i++) a[i] = i;
  return a[30] != 30;
}

// A scalar has no padding, so even a plain copy of one is a result.
// OUTPUT: `sign` is read before it is written, and reaches the host in `a`
int main(void) {
  int a[8] = {3, -1, 0, 4, -2, 7, 1, -5};
#pragma omp target teams distribute parallel for map(tofrom: a)
  for (int i = 0; i < 8; i++) {
    int sign;
    if (a[i] > 0) sign = 1;
    if (a[i] < 0) sign = -1;
#if FIXED
    if (a[i] == 0) sign = 0;
#endif
    a[i] = sign; // BUG: uninitialized
  }
  return a[0] != 1;
}

// `to` brings nothing back.
// OUTPUT: what a kernel wrote to `a` is dropped unread
int main(void) {
  int a[64] = {0};
#if FIXED
#pragma omp target teams distribute parallel for map(tofrom: a)
#else
#pragma omp target teams distribute parallel for map(to: a)
#endif
  for (int i = 0; i < 64; i++)
    a[i] += i; // BUG: stale
  return a[0];
}

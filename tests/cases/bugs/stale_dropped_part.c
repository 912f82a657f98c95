// OUTPUT: part of what a kernel wrote to `a` is dropped unread
// OUTPUT: 8 of its 512 bytes were written and never copied back, from byte 504 on
int main(void) {
  double a[64] = {0};
#pragma omp target data map(alloc: a)
  {
#pragma omp target teams distribute parallel for
    for (int i = 0; i < 64; i++) a[i] = i; // BUG: stale
#if FIXED
#pragma omp target update from(a[0:64])
#else
#pragma omp target update from(a[0:63])
#endif
  }
  return a[1] != 1;
}

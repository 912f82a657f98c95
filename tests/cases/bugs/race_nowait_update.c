// OUTPUT: a kernel and a copy race on
int main(void) {
  int a[64] = {0};
#pragma omp target data map(to: a)
  {
#pragma omp target teams distribute parallel for nowait depend(out: a)
    for (int i = 0; i < 64; i++) a[i] = i; // BUG: race
#if FIXED
#pragma omp target update from(a) depend(in: a)
#else
#pragma omp target update from(a)
#endif
#pragma omp taskwait
  }
  return a[0];
}

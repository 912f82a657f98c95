// Nothing orders two deferred regions.
// OUTPUT: two kernels race on
// OUTPUT: depend(inout: a)
#if FIXED
#define ORDER depend(inout: a)
#else
#define ORDER
#endif

int main(void) {
  int a[64] = {0};
#pragma omp target data map(tofrom: a)
  {
    for (int round = 0; round < 3; round++) {
#pragma omp target teams distribute parallel for nowait ORDER
      for (int i = 0; i < 64; i++) a[i] += 1; // BUG: race
    }
#pragma omp taskwait
  }
  return a[63] != 3;
}

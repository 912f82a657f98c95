// The host changes one element. That matters only if a kernel reads that very element.
// OUTPUT: element 40 of `a`
#if FIXED
#define READ 40
#else
#define READ 41
#endif

int main(void) {
  int a[64], sum = 0;
#pragma omp target data map(alloc: a)
  {
#pragma omp target teams distribute parallel for
    for (int i = 0; i < 64; i++) a[i] = 1;
#pragma omp target update from(a)
    a[40] = 0;
#pragma omp target teams distribute parallel for reduction(+: sum)
    for (int i = 0; i < READ; i++)
      sum += a[i]; // BUG: stale
  }
  return sum < 40;
}

// A scalar is `firstprivate` in a region, so the reduction's result stays on the device.
// OUTPUT: what the kernel writes to `sum` can't reach the host
// OUTPUT: add `map(tofrom: sum)`
// OUTPUT-NOT: `step`
int main(void) {
  int sum = 0, step = 1;
#if FIXED
#pragma omp target map(tofrom: sum)
#else
#pragma omp target
#endif
  {
    step *= 2;
#pragma omp parallel for reduction(+: sum) // BUG: stale
    for (int i = 0; i < 10; i++) sum += step;
  }
  return sum > 20;
}

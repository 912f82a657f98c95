// The kernel uses what it writes, and so does the host, which has only its own copy.
// OUTPUT: what the kernel writes to `steps` can't reach the host
// OUTPUT-NOT: `width`
int main() {
  int a[32] = {}, steps = 0, width = 1;
#if FIXED
#pragma omp target map(tofrom: steps)
#else
#pragma omp target
#endif
  for (width *= 4; steps < width;) a[steps++] = 1; // BUG: stale
  width = 5;
  return steps > width || a[3] != 1;
}

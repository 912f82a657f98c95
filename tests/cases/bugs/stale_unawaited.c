// OUTPUT: nothing waits for the `nowait` construct that copies `a` back
static int a[64];

int main(void) {
#pragma omp target teams distribute parallel for map(from: a) nowait // BUG: stale
  for (int i = 0; i < 64; i++) a[i] = i;
#if FIXED
#pragma omp taskwait
#endif
  return 0;
}

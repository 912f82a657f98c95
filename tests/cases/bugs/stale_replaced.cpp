// The update goes the wrong way.
// OUTPUT: overwritten here by the host's values
// OUTPUT: use `target update from(a)`
int main() {
  float a[64] = {};
#pragma omp target data map(to: a)
  {
#pragma omp target teams distribute parallel for
    for (int i = 0; i < 64; i++) a[i] = i; // BUG: stale
#if FIXED
#pragma omp target update from(a)
#else
#pragma omp target update to(a)
#endif
  }
  return a[0] != 0;
}

// OUTPUT: race on `calls`
// OUTPUT: all threads share a static or global variable
static int twice(int x) {
#if FIXED
  int calls;
#else
  static int calls;
#endif
  calls = x; // BUG: race
  return calls + x;
}

int main() {
  int a[64];
#pragma omp target teams distribute parallel for map(from: a)
  for (int i = 0; i < 64; i++) a[i] = twice(i);
  return a[0];
}

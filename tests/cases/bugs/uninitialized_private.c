// A `private` copy doesn't start with the original's value.
// OUTPUT: `scale` is read before it is written
#pragma clang diagnostic ignored "-Wuninitialized"

int main(void) {
  double scale = 3, out[16];
#if FIXED
#pragma omp target teams distribute parallel for firstprivate(scale) map(from: out)
#else
#pragma omp target teams distribute parallel for private(scale) map(from: out) // BUG: uninitialized
#endif
  for (int i = 0; i < 16; i++)
    out[i] = scale * i;
  return out[15] != 45;
}

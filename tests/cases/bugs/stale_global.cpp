// A `declare target` variable is copied once, when the program starts.
// OUTPUT: the host has changed `gravity`
// OUTPUT: target update to(gravity)
#pragma omp declare target
double gravity = 9.8;
#pragma omp end declare target

int main() {
  gravity = 1.6;
#if FIXED
#pragma omp target update to(gravity)
#endif
  double weight = 0;
#pragma omp target map(from: weight)
  weight = 10 * gravity; // BUG: stale
  return weight <= 0;
}

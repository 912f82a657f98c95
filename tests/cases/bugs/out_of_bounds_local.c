// The overrun of one local array lands in the other.
// OUTPUT: element 4 of `first`, past its end
#if FIXED
#define COUNT 4
#else
#define COUNT 5
#endif

int main(void) {
  int sum = 0;
#pragma omp target map(tofrom: sum)
  {
    int before[4] = {1, 1, 1, 1}, first[4], after[4] = {1, 1, 1, 1};
    for (int i = 0; i < COUNT; i++)
      first[i] = 0; // BUG: out-of-bounds
    for (int i = 0; i < 4; i++) sum += before[i] + first[i] + after[i];
  }
  return sum != 8;
}

// The end of the data region brings back what the host had at its start.
// OUTPUT: a copy from the device undoes the host's change to `table`
int main(void) {
  int table[16] = {0}, out = 1;
#if FIXED
#pragma omp target data map(to: table)
#else
#pragma omp target data map(tofrom: table) // BUG: stale
#endif
  {
#pragma omp target map(from: out)
    out = table[3];
    table[9] = 7;
  }
  return out;
}

// Four bytes share a cell of the history, and only two of the writes meet.
// OUTPUT: race on byte 1001 of `flags`
int main(void) {
  char flags[4000] = {0};
#pragma omp target teams distribute parallel for map(tofrom: flags)
  for (int i = 0; i < 4000; i++) {
    int at = i;
#if !FIXED
    if (i == 1003) at = 1001;
#endif
    flags[at] = 1 + i % 100; // BUG: race
  }
  return flags[0] != 1;
}

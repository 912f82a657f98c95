// Many iterations raise one flag.
// EXIT: 0
int main(void) {
  int found = 0;
#pragma omp target teams distribute parallel for map(tofrom: found)
  for (int i = 0; i < 1000; i++)
    if (i % 7 == 0) {
#if FIXED
#pragma omp atomic write
#endif
      found = 1; // BUG: race
    }
  return !found;
}

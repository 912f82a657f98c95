// Nothing orders two `distribute` loops, though these are short enough for one team.
// OUTPUT: two teams race on element
int main(void) {
  int a[40] = {0}, b[40] = {0};
#pragma omp target teams map(a, b)
  {
#pragma omp distribute parallel for
    for (int i = 0; i < 40; i++) a[i] = i + 1;
#if FIXED
  }
#pragma omp target teams map(to: a) map(from: b)
  {
#endif
#pragma omp distribute parallel for
    for (int i = 0; i < 40; i++) b[i] = a[39 - i]; // BUG: race
  }
  return b[0] != 40;
}

int main(void) {
  int last = 0;
#pragma omp teams
  for (int round = 0; round < 2; round++) {
#pragma omp distribute lastprivate(conditional: last) // ERROR: must be all that its `teams` region holds
    for (int i = 0; i < 8; i++)
      if (i < 3) last = i;
  }
  return last;
}

// A function hands out the address of its own local.
// OUTPUT: `kept` after the end of its life
static void square(int value, int **result, int *room) {
  int kept = value * value;
  *room = kept;
#if FIXED
  *result = room;
#else
  *result = &kept;
#endif
}

int main(void) {
  int out = 0;
#pragma omp target map(from: out)
  {
    int room, *result;
    square(6, &result, &room);
    out = *result; // BUG: use-after-free
  }
  return out != 36;
}

// Calls without a prototype, directly into another file and through a pointer.
// FLAGS: -O2 -Wno-deprecated-non-prototype
int triple(), five();

int main(int argc, char **argv) {
  int (*chosen)() = argv[argc] ? triple : five, got = 0;
#pragma omp target map(got)
  got = triple(chosen());
  return got != 15;
}

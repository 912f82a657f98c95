// `memmove` works between any two kinds of memory, and where the sides overlap.
// FLAGS: -O2
#include <stdlib.h>
#include <string.h>

int main(int count, char **arguments) {
  (void)arguments;
  char text[400] = "abcdef", other[400] = "uvwxyz";
#pragma omp target map(text) map(to : other)
  {
    char *from = count > 1 ? malloc(400) : other;
    memmove(text + 1, text, count + 3);
    memmove(text, text + 2, count + 1);
    memmove(text + 5, from, count + 1);
  }
  return strcmp(text, "bcbcduv") != 0;
}

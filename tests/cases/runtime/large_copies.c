// Copies that are large enough for pinned buffers, at odd offsets and lengths.
// DEVICES: cuda
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>

enum { SIZE = (37 << 20) + 12345 };

static unsigned char pattern(int at, int round) { return at % 251 + round; }

int main(void) {
  unsigned char *bytes = malloc(SIZE);
  for (int round = 0; round < 4; round++) {
    const int first = 1 + 4099 * round, length = SIZE - first - (round << 22) - 1;
    for (int i = 0; i < SIZE; i++) bytes[i] = pattern(i, round);
#pragma omp target data map(to: bytes[first:length])
    {
#pragma omp target teams distribute parallel for
      for (int i = first; i < first + length; i += 1001) bytes[i] ^= 0xff;
      for (int i = 0; i < SIZE; i++) bytes[i] = 0;
#pragma omp target update from(bytes[first:length])
    }
    for (int i = 0; i < SIZE; i++) {
      const unsigned char want = pattern(i, round) ^ ((i - first) % 1001 ? 0 : 0xff);
      assert(bytes[i] == (i >= first && i < first + length ? want : 0));
    }
  }
  free(bytes);
  puts("all arrived");
}

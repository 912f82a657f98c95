// Long copies move whole words, and then the bytes that are left.
#include <assert.h>
#include <string.h>

enum { WORDS = 40, COUNT = 64 };
struct row { long words[WORDS]; };

static void edit(struct row *rows, const struct row *from, int i) {
  struct row *to = &rows[3 * i];
  to[0] = *from;
  memcpy(to[1].words, from->words, 5 * i);
  memset(to[2].words, 0x80 + i, 3 * i);
}

int main(void) {
  static struct row from[COUNT], got[3 * COUNT], want[3 * COUNT];
  for (int i = 0; i < COUNT * WORDS; i++) from[i / WORDS].words[i % WORDS] = -0x0102030405060708 - i;
#pragma omp target teams distribute parallel for map(to: from) map(got)
  for (int i = 0; i < COUNT; i++) edit(got, &from[i], i);
  for (int i = 0; i < COUNT; i++) edit(want, &from[i], i);
  assert(memcmp(got, want, sizeof want) == 0);
}

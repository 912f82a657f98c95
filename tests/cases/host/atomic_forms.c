// Each form of `atomic`, on types that take an instruction, a loop or a lock.
#include "check.h"

#define ATOMIC(...) _Pragma(#__VA_ARGS__)
#define FORMS(T)                                                                                   \
  do {                                                                                             \
    T x = 0, v = 0;                                                                                \
    int r = 0;                                                                                     \
    ATOMIC(omp parallel num_threads(4)) for (int i = 0; i < 8; i++) {                              \
      ATOMIC(omp atomic) x++;                                                                      \
      ATOMIC(omp atomic update) x += 3;                                                            \
      ATOMIC(omp atomic seq_cst) x = x - 1;                                                        \
      ATOMIC(omp atomic release) x = x + 2 - 2;                                                    \
    }                                                                                              \
    CHECK(x == 96);                                                                                \
    ATOMIC(omp atomic) x = 100 - x;                                                                \
    ATOMIC(omp atomic) x *= 2.5;                                                                   \
    ATOMIC(omp atomic read acquire) v = x;                                                         \
    CHECK(v == 10);                                                                                \
    ATOMIC(omp atomic write) x = 7;                                                                \
    ATOMIC(omp atomic capture) v = x--;                                                            \
    CHECK(v == 7 && x == 6);                                                                       \
    ATOMIC(omp atomic capture) v = x /= 2;                                                         \
    CHECK(v == 3 && x == 3);                                                                       \
    ATOMIC(omp atomic capture) { v = x; x = 40; }                                                  \
    CHECK(v == 3 && x == 40);                                                                      \
    ATOMIC(omp atomic capture) { ++x; v = x; }                                                     \
    CHECK(v == 41 && x == 41);                                                                     \
    ATOMIC(omp atomic compare) if (x < (T)50) { x = (T)50; }                                       \
    ATOMIC(omp atomic compare) x = 60 < x ? 60 : x;                                                \
    CHECK(x == 50);                                                                                \
    ATOMIC(omp atomic compare capture) { x = x > (T)20 ? (T)20 : x; v = x; }                       \
    CHECK(v == 20 && x == 20);                                                                     \
    ATOMIC(omp atomic compare capture fail(acquire)) if (x == 1) { x = 2; } else { v = x; }        \
    ATOMIC(omp atomic compare capture weak) { r = x == 20; if (r) { x = 9; } else { v = x; } }     \
    CHECK(r && v == 20 && x == 9);                                                                 \
  } while (0)

int main(void) {
  FORMS(int);
  FORMS(unsigned char);
  FORMS(long);
  FORMS(float);
  FORMS(double);
  FORMS(long double);
  FORMS(__int128);

  struct { unsigned low : 3, high : 9; } bits = {0, 0};
  _Complex double z = 0;
  int cells[64], *cursor = cells, mask = 0, calls = 0, fraction = 5;
#pragma omp parallel for
  for (int i = 0; i < 30; i++) {
#pragma omp atomic
    bits.high += 2;
#pragma omp atomic
    z += i;
#pragma omp atomic
    cursor += 2;
#pragma omp atomic
    mask = 1 << i | mask;
  }
  CHECK(bits.low == 0 && bits.high == 60 && z == 435 && cursor == cells + 60 && mask == (1 << 30) - 1);
  cells[0] = 1;
#pragma omp atomic
  cells[calls++] <<= 4;
#pragma omp atomic
  fraction -= 0.5;
  CHECK(calls == 1 && cells[0] == 16 && fraction == 4);
  return failures;
}

// Atomics on bytes leave their neighbours alone, and those on a thread's own stack work too.
#include <assert.h>

__attribute__((noinline)) static void bump(short *counter) {
#pragma omp atomic
  *counter += 3;
}

int main(void) {
  unsigned char bytes[7] = {0};
  short shared = 0;
  int wrong = 0;
#pragma omp target teams distribute parallel for map(tofrom: shared) reduction(+: wrong)
  for (int i = 0; i < 100; i++) {
    if (i == 50) bytes[5] = 9;
#pragma omp atomic
    bytes[i % 2 * 2 + 4] += 1;
    short own = 1;
    bump(&own);
    bump(&shared);
    wrong += own != 4;
  }
  assert(bytes[4] == 50 && bytes[5] == 9 && bytes[6] == 50 && shared == 300 && wrong == 0);
}

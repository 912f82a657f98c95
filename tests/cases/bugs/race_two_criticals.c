// Critical sections of different names don't exclude each other.
#include <omp.h>
#if FIXED
#define OTHER even
#else
#define OTHER odd
#endif

int main(void) {
  int count = 0;
#pragma omp target parallel num_threads(40) map(tofrom: count)
  if (omp_get_thread_num() % 2 == 0) {
#pragma omp critical(even)
    count += 1;
  } else {
#pragma omp critical(OTHER)
    count += 2; // BUG: race
  }
  return count != 60;
}

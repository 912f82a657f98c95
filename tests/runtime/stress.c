// Eight threads map, launch and unmap at once, on shared and on their own data. The answers must be
// right, and memory must stop growing. The argument is the number of rounds for each thread.
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

enum { THREADS = 8, LONGEST = 12000, TABLE = 64 };
struct vector { int length, *data; };
static int table[TABLE];

static long peak_kib(void) {
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss;
}

static int is_wrong(int round, int *data) {
  int length = 2 + (round % 16 ? round % 50 : round * 37L % (LONGEST - 2)), at = round % TABLE;
  struct vector v = {length, data};
  data[0] = round;
  if (round % 2) {
#pragma omp target map(to: table, v) map(tofrom: v.data[0:length])
    v.data[v.length - 1] = v.data[0] + table[at];
  } else {
#pragma omp target enter data map(to: table, data[0:length])
#pragma omp target
    data[length - 1] = data[0] + table[at];
#pragma omp target update from(data[length - 1:1])
#pragma omp target exit data map(release: table, data[0:length])
  }
  return data[length - 1] != round + at * at;
}

int main(int argc, char **argv) {
  int rounds = argc > 1 ? atoi(argv[1]) : 100, wrong = 0;
  long peaks[2];
  for (int i = 0; i < TABLE; i++) table[i] = i * i;
  for (int half = 0; half < 2; half++) {
#pragma omp parallel num_threads(THREADS) reduction(+: wrong)
    {
      int data[LONGEST] = {0};
      for (int round = 0; round < rounds / 2; round++) wrong += is_wrong(round, data);
    }
    peaks[half] = peak_kib();
  }
  printf("%d wrong; peak %ld KiB, then %ld KiB\n", wrong, peaks[0], peaks[1]);
  return wrong || omp_target_is_present(table, 0) || peaks[1] > peaks[0] + 2048;
}

// Work whose cost in copies and driver calls is counted. The argument is the number of launches.
#include <stdlib.h>

enum { N = 1000 };
struct probe { int reading, scratch, scaled, *tag; };
#pragma omp declare mapper(struct probe p) map(to: p.reading) map(from: p.scaled)
static struct probe bank[N];
static int samples[2 * N];

int main(int argc, char **argv) {
  int launches = argc > 1 ? atoi(argv[1]) : 0, wrong = 0;
  for (int i = 0; i < N; i++) bank[i] = (struct probe){i, 77, 0, NULL};
#pragma omp target teams distribute parallel for map(tofrom: bank[0:N])
  for (int i = 0; i < N; i++) bank[i].scaled = 2 * bank[i].reading;

#pragma omp target data map(to: samples)
  {
    for (int step = 1; step <= launches; step++) {
#pragma omp target teams distribute parallel for
      for (int i = 0; i < 8; i++) samples[i] += step;
    }
#pragma omp target update from(samples[0:N:2])
  }
  for (int i = 0; i < N; i++) wrong += bank[i].scaled != 2 * i || bank[i].scratch != 77;
  return wrong || samples[2] != launches * (launches + 1) / 2 || samples[3] != 0;
}

// Atomic updates that a core collects before it applies them are never lost, and never seen late.
#include <assert.h>
#include <omp.h>

enum { N = 60000, BINS = 9000 };

static unsigned counts[BINS], flags[BINS], want_counts[BINS], want_flags[BINS];
static unsigned char own[N], seen[N];

static int bin(int i) { return i % 5 ? i % 700 : i % BINS; }

int main(void) {
#pragma omp target teams distribute parallel for
  for (int i = 0; i < N; i++) {
#pragma omp atomic
    counts[bin(i)] += 3;
#pragma omp atomic
    counts[bin(i + 1)] -= i;
#pragma omp atomic
    flags[bin(i)] ^= i;
  }
  for (int i = 0; i < N; i++) want_counts[bin(i)] += 3, want_counts[bin(i + 1)] -= i, want_flags[bin(i)] ^= i;
  for (int i = 0; i < BINS; i++) assert(counts[i] == want_counts[i] && flags[i] == want_flags[i]);

  // Only one iteration uses each element, so it must see its own updates, in their order.
  unsigned char *same = own;
#pragma omp target teams distribute parallel for map(own)
  for (int i = 0; i < N; i++) {
#pragma omp atomic
    own[i] += 7;
#pragma omp atomic
    same[i] |= 9;
#pragma omp atomic
    own[i] += 2;
    seen[i] = same[i];
  }
  for (int i = 0; i < N; i++) assert(own[i] == 17 && seen[i] == 17);

  // A team's own counters need no atomics at all.
#pragma omp target teams num_teams(3) thread_limit(100)
  {
    unsigned local[4] = {0};
#pragma omp parallel
    for (int k = 0; k < omp_get_thread_num(); k++) {
#pragma omp atomic
      local[omp_get_thread_num() % 4] += 1;
    }
    counts[omp_get_team_num()] = local[0] + local[1] + local[2] + local[3];
  }
  assert(counts[0] == 4950 && counts[1] == 4950 && counts[2] == 4950);
}

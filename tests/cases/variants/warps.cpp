// LLVM's warp shuffles and ballots, also where only one warp of a team calls them.
#include "check.h"
#include <ompx.h>

int main() {
  double sums[2] = {};
  uint64_t odd = 0;
  int neighbours[64];
#pragma omp target teams num_teams(1) thread_limit(64) map(sums, odd) map(from: neighbours)
#pragma omp parallel num_threads(64)
  {
    int thread = ompx::thread_id_x();
    double sum = thread;
    for (unsigned delta = 16; delta > 0; delta /= 2) sum += ompx::shfl_down_sync(~0ul, sum, delta);
    if (thread % 32 == 0) sums[thread / 32] = sum;
    neighbours[thread] = ompx_shfl_down_sync_i(~0ul, thread, 1, 8);
    if (thread < 32) {
      uint64_t votes = ompx_ballot_sync(~0ul, thread % 2);
      if (thread == 0) odd = votes;
    }
  }
  CHECK(sums[0] == 496 && sums[1] == 496 + 1024 && odd == 0xaaaaaaaa);
  CHECK(neighbours[0] == 1 && neighbours[7] == 7 && neighbours[40] == 41 && neighbours[63] == 63);
  return failures;
}

// The last assignment wins, whichever team or task made it.
// FLAGS: -O0
// FLAGS: -O2
// DEVICES: cpu sim cuda host
#include "../host/check.h"

int main(void) {
  for (int limit = 700; limit > 0; limit -= 400) {
    int last = -1, never = -1;
#pragma omp target teams distribute parallel for lastprivate(conditional: last, never) num_teams(4) thread_limit(64)
    for (int i = 0; i < 1000; i++) {
      if (i < limit && i % 7 == 0) last = i;
      if (i < 0) never = i;
    }
    CHECK(last == (limit - 1) / 7 * 7 && never == -1);

#pragma omp target map(last)
#pragma omp teams num_teams(3)
    {
#pragma omp distribute lastprivate(conditional: last) dist_schedule(static, 5)
      for (int i = 0; i < 1000; i++)
        if (i < limit) last = i;
    }
    CHECK(last == limit - 1);

#pragma omp teams distribute simd lastprivate(conditional: last) num_teams(2)
    for (int i = 0; i < 1000; i++)
      if (i < limit / 2) last = i;
    CHECK(last == limit / 2 - 1);

#pragma omp parallel num_threads(3)
#pragma omp single
#pragma omp taskloop lastprivate(conditional: last, never) grainsize(16) nogroup
    for (int i = 0; i < 1000; i++)
      if (i <= limit) last = i;
    CHECK(last == limit && never == -1);
  }
  return failures;
}

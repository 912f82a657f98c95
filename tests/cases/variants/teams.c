// A launch gets the shape of the `teams` construct that a metadirective chooses.
#include "check.h"

static int teams_for(int wanted, int offload) {
  int teams[8] = {0};
#pragma omp target map(teams) if(offload)
#pragma omp metadirective when(device={kind(nohost)}, user={condition(wanted > 1)}: teams distribute num_teams(wanted)) \
    otherwise(simd)
  for (int i = 0; i < 8; i++) teams[i] = omp_get_num_teams();
  return teams[7];
}

int main(void) {
  CHECK(teams_for(4, 1) == 4 && teams_for(1, 1) == 1 && teams_for(4, 0) == 1);
  int count = 0;
#pragma omp begin metadirective when(implementation={vendor(ferry)}: parallel num_threads(3) reduction(+: count))
  count++;
  count++;
#pragma omp end metadirective
  CHECK(count == 6);
  return failures;
}

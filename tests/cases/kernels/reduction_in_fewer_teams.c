// A reduction gets only the teams that help, unless the program could count them.
// DEVICES: sim cuda
// ENV: FERRY_LOG=1
// OUTPUT: 1 team
// OUTPUT: 3001 teams
// OUTPUT: 3002 teams
// OUTPUT: 3003 teams
// OUTPUT-NOT: 3000 teams
#include <assert.h>
#include <omp.h>

int main(void) {
  int sum = 0, scratch, fresh = 1;
#pragma omp target teams distribute parallel for reduction(+: sum) num_teams(3000) thread_limit(32) private(scratch)
  for (int i = 0; i < 20; i++) sum += scratch = i;
  assert(sum == 190);

  sum = 0;
#pragma omp target teams distribute parallel for reduction(+: sum) num_teams(3001) thread_limit(32)
  for (int i = 0; i < 20; i++) sum += omp_get_num_teams();
  assert(sum == 20 * 3001);

  sum = 0;
#pragma omp target teams reduction(+: sum) num_teams(3002) thread_limit(32)
  {
    sum++;
#pragma omp distribute parallel for reduction(+: sum)
    for (int i = 0; i < 20; i++) sum++;
  }
  assert(sum == 3022);

  sum = 0;
#pragma omp target teams distribute parallel for reduction(+: sum) num_teams(3003) thread_limit(1) firstprivate(fresh)
  for (int i = 0; i < 3003; i++) sum += fresh, fresh = 0;
  assert(sum == 3003);
}

// 100,000 records of 64 KB would be 6.4 GB. Only the resident teams have one.
// DEVICES: cuda
// FLAGS: -O2 @ cuda
// ENV: FERRY_TEST_DRIVER_MEMORY=67108864
// EXPLAIN: variable `table`
// EXPLAIN: 65536 bytes
// EXPLAIN: doesn't fit
#include <assert.h>
#include <omp.h>

enum { TEAMS = 100000, LENGTH = 16384 };

int main(void) {
  int right = 0;
#pragma omp target teams num_teams(TEAMS) reduction(+: right)
  {
    int table[LENGTH];
    const int team = omp_get_team_num();
#pragma omp parallel num_threads(2)
    table[(team + omp_get_thread_num() * 999) % LENGTH] = team;
    right += table[team % LENGTH] == team && table[(team + 999) % LENGTH] == team;
  }
  assert(right == TEAMS);
}

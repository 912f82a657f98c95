// Regions in loops, branches, switches and jumps whose conditions only one thread may compute.
#include <assert.h>
#include <stdlib.h>

enum { N = 40, TEAMS = 3 };

static void twice(int *row) {
#pragma omp parallel for
  for (int i = 0; i < N; i++) row[i] *= 2;
}

static void reverse(int *row) {
  int copy[N];
#pragma omp parallel for
  for (int i = 0; i < N; i++) copy[i] = row[N - 1 - i];
#pragma omp parallel for
  for (int i = 0; i < N; i++) row[i] = copy[i];
}

static void (*const steps[])(int *) = {twice, reverse};

static int work(int team, int *row, int *tickets) {
  int *scratch = malloc(N * sizeof *scratch), rounds = 0, ticket;
  assert(scratch);
  for (int i = 0; i < N; i++) scratch[i] = i + team;
again:
#pragma omp atomic capture
  ticket = (*tickets)++;
  switch (ticket % 4) {
  case 0:
#pragma omp parallel for
    for (int i = 0; i < N; i++) row[i] += scratch[i] + ticket;
    break;
  case 1:
    for (int i = 1; i < N; i++) scratch[i] = (scratch[i] + row[i - 1]) % 101;
    if (scratch[N - 1] % 2) goto skip;
    __attribute__((fallthrough));
  default:
    steps[row[team] % 2](row);
  }
  while (row[N / 2] > 50) {
    const int largest = row[N / 2];
#pragma omp parallel for
    for (int i = 0; i < N; i++) row[i] %= largest / 2;
  }
skip:
  if (++rounds < 9 + team) goto again;
  free(scratch);
  return rounds;
}

int main(void) {
  int rows[TEAMS][N] = {0}, tickets[TEAMS] = {0}, rounds[TEAMS];
#pragma omp target teams distribute num_teams(2) map(from: rounds)
  for (int team = 0; team < TEAMS; team++) rounds[team] = work(team, rows[team], &tickets[team]);
  for (int team = 0; team < TEAMS; team++) {
    int row[N] = {0}, ticket = 0;
    assert(work(team, row, &ticket) == rounds[team] && ticket == tickets[team]);
    for (int i = 0; i < N; i++) assert(row[i] == rows[team][i]);
  }
}

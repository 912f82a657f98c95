// Kernels that depend on their teams and threads, though they call no routine that asks.
#include <assert.h>
#include <omp.h>

enum { N = 1000, TEAMS = 5003 };
static int out[N], part[TEAMS];

// Counts 1 to 4 if each chunk of four runs in order on one thread.
#define COUNT_IN_CHUNKS           \
  for (int i = 0; i < N; i++) {   \
    if (i % 4 == 0) running = 0;  \
    out[i] = ++running;           \
  }

static void check_chunks(void) {
  for (int i = 0; i < N; i++) assert(out[i] == i % 4 + 1), out[i] = 1;
}

static void chunks(int four) {
  int running = 0;
#pragma omp target teams distribute dist_schedule(static, 4) firstprivate(running)
  COUNT_IN_CHUNKS
  check_chunks();
#pragma omp target teams distribute dist_schedule(static, four)
  for (int i = 0; i < N; i++)
    if (i % 4) out[i] += out[i - 1];
  check_chunks();
#pragma omp target parallel for schedule(static, 4) firstprivate(running)
  COUNT_IN_CHUNKS
  check_chunks();
#pragma omp target parallel for schedule(dynamic, four) firstprivate(running)
  COUNT_IN_CHUNKS
  check_chunks();
#pragma omp target teams distribute parallel for num_threads(1) dist_schedule(static, 4) firstprivate(running)
  COUNT_IN_CHUNKS
  check_chunks();
#pragma omp target teams distribute parallel for thread_limit(1) dist_schedule(static, 4) firstprivate(running)
  COUNT_IN_CHUNKS
  check_chunks();
}

static void owners(void) {
  int sum = 0;
#pragma omp target teams distribute parallel for num_teams(TEAMS) thread_limit(1) dist_schedule(static, 1) reduction(+: sum)
  for (int i = 0; i < 4 * TEAMS; i++) part[i % TEAMS]++, sum++;
  assert(sum == 4 * TEAMS);
  for (int i = 0; i < TEAMS; i++) assert(part[i] == 4);
}

static void limits(void) {
  int threads = 0, teams = 0, tickets = 0;
#pragma omp target thread_limit(4) map(threads)
#pragma omp teams num_teams(1)
#pragma omp parallel reduction(max: threads)
#pragma omp for schedule(static, 1) nowait
  for (int i = 0; i < N; i++) threads = threads < 0 ? 1 : threads + 1;
  assert(threads >= N / 4);

  omp_set_num_teams(4);
  omp_set_teams_thread_limit(8);
  threads = 0;
#pragma omp target teams num_teams(1) map(threads)
#pragma omp parallel
#pragma omp atomic
  threads++;
  assert(1 <= threads && threads <= 8);

#pragma omp target teams reduction(+: teams)
  {
    teams++;
#pragma omp distribute
    for (int i = 0; i < N; i++) out[i] = i;
  }
  assert(1 <= teams && teams <= 4);

#pragma omp target teams map(tickets)
  {
    int ticket = -1;
#pragma omp distribute
    for (int i = 0; i < N / 10; i++) {
      if (ticket < 0) {
#pragma omp atomic capture
        ticket = tickets++;
      }
#pragma omp parallel for
      for (int j = 0; j < 10; j++) out[i * 10 + j] = ticket;
    }
  }
  assert(tickets <= 4);
  for (int i = 0; i < N; i++) assert(0 <= out[i] && out[i] < tickets);
}

int main(void) {
  chunks(4);
  owners();
  limits();
}

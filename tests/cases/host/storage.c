// `threadprivate` in declarations of several variables, allocators, and reductions of sections.
#include "check.h"
#include <stdint.h>

static int before = 1, *own = 0, after[2] = {2, 3}, (*also)(void);
struct { int value; } lone = {4}, common = {5};
#pragma omp threadprivate(own, also, lone)

extern int late;
int late = 6;
#pragma omp threadprivate(late)
static int read_late(void) {
  extern int late;
  return late;
}

char aligned[3];
#pragma omp allocate(aligned) align(256)

typedef struct { int least, where; } Least;
static Least lesser(Least a, Least b) { return a.least < b.least ? a : b; }
#pragma omp declare reduction(least : Least : omp_out = lesser(omp_in, omp_out)) initializer(omp_priv = omp_orig)

static void thread_storage(void) {
  int wrong = 0;
  late = 60;
#pragma omp parallel copyin(late) reduction(+ : wrong)
  {
    int id = omp_get_thread_num();
    own = &id;
    lone.value += id;
#pragma omp atomic
    after[0] += before;
#pragma omp atomic
    common.value++;
#pragma omp barrier
    wrong += *own != id || lone.value != 4 + id || also || read_late() != 60;
  }
  CHECK(!wrong && after[0] == 6 && common.value == 9);
}

static void allocators(void) {
  omp_alloctrait_t traits[] = {{omp_atk_alignment, 512}};
  omp_allocator_handle_t wide = omp_init_allocator(omp_default_mem_space, 1, traits);
  int wrong = 0, sum = 1, counts[3] = {0};
  {
    int numbers[4] = {1, 2, 3, 4};
#pragma omp allocate(numbers) allocator(wide)
    CHECK((uintptr_t)numbers % 512 == 0 && sizeof numbers == 4 * sizeof(int));
#pragma omp parallel firstprivate(numbers) reduction(+ : wrong, sum, counts[1:]) allocate(wide : numbers, sum, counts)
    {
      wrong += (uintptr_t)numbers % 512 || (uintptr_t)&sum % 512 || (uintptr_t)&counts[1] % 512;
      sum += numbers[3]++;
      counts[2]++;
    }
  }
  CHECK(!wrong && sum == 17 && counts[2] == 4 && (uintptr_t)aligned % 256 == 0);
  omp_destroy_allocator(wide);
}

static void reductions(int n) {
  int grid[4][3] = {{0}}, row[6] = {0}, *rows[2] = {0, row}, sized[n];
  double peak = -5;
  Least least = {1000, -1};
  for (int i = 0; i < n; i++) sized[i] = 1;
#pragma omp declare reduction(span : double : omp_out = omp_out > omp_in ? omp_out : omp_in) initializer(omp_priv = -9)
#pragma omp parallel for reduction(+ : grid[1:2][:], rows[1][2:n]) reduction(* : sized) \
    reduction(least : least) reduction(span : peak)
  for (int i = 0; i < 12; i++) {
    grid[1 + i % 2][i % 3] += i;
    rows[1][2 + i % n]++;
    sized[i % n] *= 2;
    least = lesser((Least){(i - 7) * (i - 7), i}, least);
    if (i - 13 > peak) peak = i - 13;
  }
  CHECK(grid[0][0] == 0 && grid[1][0] == 6 && grid[2][2] == 16 && grid[3][0] == 0);
  CHECK(row[1] == 0 && row[2] == 4 && row[4] == 4 && row[5] == 0 && sized[2] == 16);
  CHECK(least.where == 7 && peak == -2);
}

int main(void) {
  thread_storage();
  allocators();
  reductions(3);
  return failures;
}

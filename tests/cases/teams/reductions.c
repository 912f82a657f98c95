// Reductions at both levels, of sizes that take each way of combining.
#include <assert.h>

struct pair { double value; int index; };
struct wide { long counts[40]; };

static void add_wide(struct wide *out, const struct wide *in) {
  for (int i = 0; i < 40; i++) out->counts[i] += in->counts[i];
}

#pragma omp declare reduction(best : struct pair : omp_out = omp_in.value > omp_out.value ? omp_in : omp_out) initializer(omp_priv = {-1, -1})
#pragma omp declare reduction(merge : struct wide : add_wide(&omp_out, &omp_in)) initializer(omp_priv = {{0}})

enum { N = 999 };

static void across_threads_and_teams(int teams, int threads) {
  signed char small = 0;
  unsigned short bits = 0;
  float largest = -1, bins[3] = {0}, peaks[2] = {0};
  double sum = 0.5;
  long product = 1;
  struct pair best = {-1, -1};
  struct wide wide = {{0}};
#pragma omp target teams distribute parallel for num_teams(teams) num_threads(threads) \
    reduction(min: small) reduction(|: bits) reduction(max: largest, peaks) reduction(+: sum, bins) \
    reduction(*: product) reduction(best: best) reduction(merge: wide)
  for (int i = 0; i < N; i++) {
    if (-(i % 100) < small) small = -(i % 100);
    if (i % 777 > largest) largest = i % 777;
    if (i > peaks[i % 2]) peaks[i % 2] = i;
    if (i * 37 % N > best.value) best = (struct pair){i * 37 % N + (i == 26) * 0.5, i};
    bits |= 1 << i % 13, sum += i, bins[i % 3]++, wide.counts[i % 40]++;
    product *= i % 100 ? 1 : 2;
  }
  assert(small == -99 && bits == 0x1fff && largest == 776 && sum == N * (N - 1) / 2 + 0.5);
  assert(product == 1024 && bins[2] == 333 && peaks[0] == 998 && peaks[1] == 997);
  assert(best.value >= 962 && best.index * 37 % N == 962 && wide.counts[0] == 25 && wide.counts[39] == 24);
}

static void one_level_at_a_time(int threads) {
  double total = 0;
  int count = 0;
#pragma omp target teams distribute num_teams(37) reduction(+: total, count)
  for (int row = 0; row < 50; row++) {
    double sum = 0;
    for (int pass = 0; pass < 2; pass++) {
#pragma omp parallel for num_threads(threads) reduction(+: sum)
      for (int i = 0; i <= row; i++) sum += 0.5;
    }
    total += sum, count++;
  }
  assert(total == 50 * 51 / 2 && count == 50);
}

int main(void) {
  across_threads_and_teams(1, 1);
  across_threads_and_teams(3, 45);
  across_threads_and_teams(35, 2);
  one_level_at_a_time(5);
  one_level_at_a_time(70);
}

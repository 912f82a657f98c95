// Target tasks go on working while the program's own threads come and go.
#include <thread>
#include <vector>

static bool counts(int rounds) {
  int a[64] = {};
  for (int round = 0; round < rounds; round++) {
#pragma omp target teams distribute parallel for map(a) nowait depend(inout : a)
    for (int i = 0; i < 64; i++) a[i] += i;
  }
#pragma omp taskwait
  return a[63] == 63 * rounds;
}

int main() {
  int wrong = !counts(3), pending = 0;
  for (int round = 0; round < 20; round++) {
#pragma omp target map(pending) nowait depend(inout : pending)
    pending++;
  }
  std::thread([&] {
#pragma omp target map(wrong)
    wrong *= 2;
  }).join();
#pragma omp taskwait
  wrong += pending != 20 || !counts(3);

  int right[8] = {};
  std::vector<std::thread> threads;
  for (int i = 0; i < 8; i++) threads.emplace_back([&, i] { right[i] = counts(1 + 2 * i); });
  for (auto &thread : threads) thread.join();
  for (int each : right) wrong += !each;
  return wrong || !counts(3);
}

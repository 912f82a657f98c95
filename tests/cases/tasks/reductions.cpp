#include <cassert>
#include <vector>

using List = std::vector<int>;
#pragma omp declare reduction(join: List: omp_out.insert(omp_out.end(), omp_in.begin(), omp_in.end()))

static long total;

static void add(long amount) {
#pragma omp task in_reduction(+: total)
  total += amount;
}

template <class T> static void count(T *bins, int first, int length, int item) {
#pragma omp task in_reduction(+: bins[first:length])
  {
    bins[first + item % length]++;
#pragma omp task in_reduction(+: bins[first:length])
    bins[first] += 100;
  }
}

static void check(int threads) {
  int storage[6] = {7}, *bins = storage, length = 4, largest = -5, sum = 1;
  double products[2][2] = {{1, 1}, {1, 3}};
  List list{-1};
  total = 5;
#pragma omp parallel num_threads(threads)
#pragma omp single
#pragma omp taskgroup task_reduction(+: total, bins[1:length]) task_reduction(join: list) \
    task_reduction(max: largest) task_reduction(*: products)
  {
    for (int i = 0; i < 8; i++) {
      add(i);
      count(bins, 1, length, i);
#pragma omp task in_reduction(join: list) in_reduction(*: products)
      list.push_back(i), products[1][1] *= 2;
    }
#pragma omp taskloop in_reduction(max: largest) reduction(+: sum)
    for (int i = 0; i < 10; i++) largest = std::max(largest, i - 12), sum += i;
    assert(sum == 46);
  }
  assert(total == 33 && largest == -3 && list.size() == 9 && products[1][1] == 768);
  assert(storage[0] == 7 && storage[1] == 802 && storage[4] == 2 && storage[5] == 0);

  total = sum = 0;
#pragma omp parallel num_threads(threads) reduction(task, +: total)
  {
    total += 1;
    add(10);
#pragma omp task in_reduction(+: total)
    total += 100;
  }
#pragma omp parallel for num_threads(threads) reduction(task, +: sum)
  for (int i = 0; i < 10; i++) {
    sum += 1;
#pragma omp task in_reduction(+: sum)
    sum += i;
  }
  assert(total == 111 * threads && sum == 55);
}

int main() {
  check(1);
  check(4);
}

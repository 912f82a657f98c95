// Each copy that a task makes is constructed once and destroyed once.
#include <atomic>
#include <cassert>
#include <array>
#include <string>
#include <vector>

static std::atomic<int> alive, copies;

struct Counted {
  int value;
  explicit Counted(int value = 0) : value(value) { ++alive; }
  Counted(const Counted &other) : value(other.value) { ++alive, ++copies; }
  ~Counted() { --alive; }
};

template <class T> void append(T item, const std::vector<T> &list, T &result) {
#pragma omp task shared(result)
  result = list.back() + item;
}

template <class... Parts> void join(std::string &result, Parts... parts) {
#pragma omp task shared(result)
  result = (... + parts);
}

static void double_all(std::vector<int> &list) {
#pragma omp taskloop nogroup
  for (int &item : list) item *= 2;
}

struct Tree {
  int depth, visits = 0;
  int leaves(int level) {
    if (level == depth) return 1;
    int left, right;
#pragma omp task shared(left)
    left = leaves(level + 1);
#pragma omp task shared(right) firstprivate(visits)
    right = leaves(level + 1) + 0 * visits++;
#pragma omp taskwait
    return left + right;
  }
};

static int constants() {
  constexpr int count = 3;
  constexpr double half = 0.5;
  int result = 0;
#pragma omp task shared(result)
  {
    constexpr double one = 2 * half;
    result = std::array<int, count>().size() + std::max(count, 1) + one;
  }
#pragma omp taskwait
  return result;
}

int main() {
  std::string text, joined;
  std::vector<int> list{1, 2, 3};
  int number = 0, sum = 0;
#pragma omp parallel num_threads(4)
#pragma omp single
  {
    {
      Counted one(1), pair[2] = {Counted(2), Counted(3)}, scratch(9);
#pragma omp task private(scratch)
      sum = one.value + pair[1].value + scratch.value;
    }
    append<std::string>("b", {std::string(40, 'a')}, text);
    append(1, {2}, number);
    join(joined, std::string(40, 'c'), "d", 'e');
    double_all(list);
    Tree tree{5};
    assert(tree.leaves(0) == 32 && tree.visits == 0 && constants() == 7);
  }
  assert(sum == 4 && copies == 3 && alive == 0);
  assert(text == std::string(40, 'a') + "b" && number == 3);
  assert(joined == std::string(40, 'c') + "de" && list[2] == 6);
}

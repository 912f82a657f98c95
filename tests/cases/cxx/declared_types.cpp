// `decltype` of a private variable is its declared type.
#include <cassert>
#include <type_traits>

struct Counted {
  int value = 1;
  Counted() = default;
  Counted(const Counted &other) : value(other.value) {}
};

template <class Number> int untouched(Number start) {
  int seen = 0;
#pragma omp target teams distribute parallel for firstprivate(start) reduction(+: seen)
  for (decltype(start) i = 0; i < 2; i++) {
    decltype(start) copy = start;
    copy += 10;
    seen += start + (copy == start);
  }
  return seen;
}

static void references(int &&temporary, int &total) {
#pragma omp parallel num_threads(2) firstprivate(temporary) reduction(+: total)
#pragma omp task shared(total)
  {
    static_assert(std::is_same_v<decltype(temporary), int &&> && std::is_same_v<decltype(total), int &>);
    static_assert(std::is_same_v<decltype((temporary)), int &>);
  }
}

struct Owner {
  int factor = 3;
  int product() {
    return [other = Counted{}, *this] {
      int result;
#pragma omp target map(from: result) firstprivate(other)
      {
        decltype(other) copy = other;
        copy.value = 50;
        result = factor * other.value;
      }
      return result;
    }();
  }
};

int main() {
  int total = 0;
  references(1, total);
  assert(untouched(1) == 2 && Owner().product() == 3);
}

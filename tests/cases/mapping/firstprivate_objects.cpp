// A kernel's `firstprivate` object is made by its copy constructor, and destroyed.
// FLAGS: -O0 -g
// FLAGS: -O2
// DEVICES: cpu sim cuda host
#include "check.h"
#include <vector>

struct Counted {
  int generation = 0;
  int *ends = nullptr;
  const Counted *self = this;
  Counted() = default;
  Counted(const Counted &other) : generation(other.generation + 1) {}
  ~Counted() {
    if (ends) ++*ends;
  }
};

template <class T> T doubled(T value) {
  T result;
#pragma omp target firstprivate(value) map(from: result)
  {
    value += value;
    result = value;
  }
  return result + value;
}

template <class T> int generation_in_template(T &object) {
  int generation = 0;
#pragma omp target firstprivate(object) map(generation)
  generation = object.generation;
  return generation;
}

struct Owner {
  Counted member;
  int generation() {
    int seen = 0;
#pragma omp target firstprivate(member) map(seen)
    seen = member.generation;
    return seen;
  }
};

int main() {
  Counted one, row[2];
  int generations = 0, is_in_place = 0, ends = 0;
#pragma omp target firstprivate(one, row) map(generations, is_in_place, ends)
  {
    generations = one.generation + 10 * row[1].generation;
    is_in_place = one.self == &one;
    one.ends = row[0].ends = &ends;
  }
  CHECK(generations == 11 && is_in_place && ends == 2 && one.generation == 0);
  CHECK(generation_in_template(one) == 1 && Owner().generation() == 1 && doubled(2.5) == 7.5);

#pragma omp target defaultmap(firstprivate: aggregate) map(generations)
  generations = one.generation;
  CHECK(generations == 1);

  int seen[8] = {};
#pragma omp target firstprivate(one)
#pragma omp teams distribute parallel for num_teams(2)
  for (int i = 0; i < 8; i++) seen[i] = one.generation;
  CHECK(seen[0] == 1 && seen[7] == 1);

  // On the host the copy is deep, and is made before the original can go.
  int first = 0;
  {
    std::vector<int> values(100, 7);
#pragma omp target firstprivate(values) map(first) if(0) nowait
    first = ++values[0];
    CHECK(values[0] == 7);
    values.assign(100, -1);
  }
#pragma omp taskwait
  CHECK(first == 8);
  return failures;
}

// A lambda is mapped as a struct is: by data constructs, in deferred regions, and through mappers.
#include "check.h"

struct View {
  double *data;
  int size;
};
#pragma omp declare mapper(View view) map(view, view.data[:view.size])

template <class Body> void for_each(int count, const Body &body) {
#pragma omp target teams distribute parallel for map(to: body)
  for (int i = 0; i < count; i++) body(i);
}

template <class Body> void by_value(int count, Body body) {
#pragma omp target teams distribute parallel for
  for (int i = 0; i < count; i++) body(i);
}

static void deferred() {
  int result = 0;
  auto next = [count = 0]() mutable { return ++count; };
#pragma omp target nowait map(from: result)
  result = next();
#pragma omp taskwait
  CHECK(result == 1 && next() == 2);
}

static void resident() {
  double values[4] = {}, *data = values, step = 2;
  auto add = [data, &step](int i) { data[i] += step; };
  auto *pointer = &add;
#pragma omp target data map(values, step)
#pragma omp target data map(to: add)
#pragma omp target
  (*pointer)(3);
  CHECK(values[3] == 2 && !PRESENT(&step));
}

static void mappers() {
  double values[4] = {1, 2, 3, 4}, padding[100] = {1};
  View view{values, 4};
  for_each(4, [=](int i) { view.data[i] *= 2; }); // Only `to`.
  by_value(4, [=](int i) { view.data[i] *= 2; });
  by_value(4, [=](int i) { view.data[i] += padding[0]; });
  CHECK(values[3] == 9);

  auto clear = [&] { view.data[3] = view.size = 0; };
#pragma omp target map(to: view)
  clear();
  CHECK(values[3] == 9 && view.size == 4);

  View rows[2] = {view, {nullptr, 0}};
#pragma omp target data map(rows)
  {
#pragma omp target update to(present: rows)
#pragma omp target map(present, alloc: rows)
    rows[0].data[0] = rows[1].size;
  }
  CHECK(values[0] == 0);
}

struct Solver {
  double (&grid)[4];
  void fill() {
    for_each(4, [this](int i) { grid[i] = i; });
  }
};

int main() {
  deferred();
  resident();
  mappers();
  double grid[4] = {};
  Solver solver{grid};
  solver.fill();
  for_each(4, [&](int i) { solver.grid[i] += 1; });
  CHECK(grid[3] == 4);
  return failures;
}

// A clause's variable is a name like any other: lambdas capture and hide it.
struct Row {
  int length, *cells;
};
#pragma omp declare mapper(Row row) map(row, row.cells[0 : [](int row) { return row; }(row.length)])

struct Counter {
  mutable int count;
};

constexpr int wide(long) { return 1; }
constexpr int wide(int) { return 7; }
#pragma omp declare variant(wide) match(device = {kind(nohost)})
constexpr int choose(long) { return 0; }

template <class Pointer> void set_first(Pointer pointer) {
#pragma omp target data map(pointer[0 : 2]) use_device_ptr(pointer)
  {
    int *there = [pointer] { return pointer; }();
#pragma omp target is_device_ptr(there)
    there[0] = 5;
  }
}

struct Workspace {
  int scratch[2] = {}, result = 0;
  bool keeps_its_scratch() {
    int local[2] = {};
    auto body = [&] { result = scratch[0] = local[1] = 5; };
#pragma omp target map(to : scratch, local)
    body();
    return result == 5 && scratch[0] == 0 && local[1] == 0;
  }
};

int table[4];

bool lambdas_see_mapped_statics() {
  static int weights[4], scale;
  weights[3] = 2, scale = 5;
#pragma omp target teams distribute parallel for map(to : weights) map(from : table)
  for (int i = 0; i < 4; i++) {
    auto weight = [](int k) { return weights[k] * [=] { return scale; }(); };
    [&] { table[i] = weight(i); }();
  }
  return table[3] == 10;
}

struct {
  double u[4], v[4], step;
} fields;

bool references_name_their_parts() {
  auto &u = fields.u, &v{fields.v};
  double &step = fields.step;
  step = 2;
#pragma omp target teams distribute parallel for firstprivate(step)
  for (int i = 0; i < 4; i++) u[i] = 1, [&] { v[i] = step; }();
#pragma omp target map(table)
  {
    auto &same = table;
    same[0] = 4;
  }
  return table[0] == 4 && fields.u[3] == 1 && fields.v[3] == 2;
}

int main() {
  if (!references_name_their_parts()) return 1;
  if (!lambdas_see_mapped_statics()) return 1;
  if (!Workspace().keeps_its_scratch()) return 1;
  int cells[2] = {};
  Row row{2, cells};
  constexpr Counter counter{1};
#pragma omp target map(counter)
  row.cells[1] = counter.count += choose(3);
  set_first(cells);
  return cells[0] != 5 || cells[1] != 2 || counter.count != 2;
}

// Mappers in namespaces, classes and blocks, reached through templates and enclosing structs.
#include "check.h"

template <class T> void twice(T &list) {
#pragma omp target
  list.twice();
}

namespace numbers {
template <class T> class List {
  T *data;
  int size;
#pragma omp declare mapper(List list) map(list, list.data[0:list.size])
public:
  List(T *data, int size) : data(data), size(size) {}
  void twice() { for (int i = 0; i < size; i++) data[i] *= 2; }
};
struct Cell { int *value; };
#pragma omp declare mapper(Cell cell) map(cell, cell.value[:1])
}

struct Outer { int tag; numbers::Cell cells[2]; };

int main() {
  int a[2] = {1, 2}, b = 3, c = 4;
  numbers::List<int> list(a, 2);
  twice(list);
  CHECK(a[1] == 4);

  Outer outer = {0, {{&b}, {&c}}};
#pragma omp target map(outer)
  outer.tag = *outer.cells[0].value + (*outer.cells[1].value)++;
  CHECK(outer.tag == 7 && c == 5 && !PRESENT(&c));

  struct Local { int *pair; } local = {a};
#pragma omp declare mapper(input: Local l) map(to: l, l.pair[:2])
#pragma omp target map(mapper(input), tofrom: local) map(b)
  b = local.pair[1]++;
  CHECK(b == 4 && a[1] == 4);
  return failures;
}

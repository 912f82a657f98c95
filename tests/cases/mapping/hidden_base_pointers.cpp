// The pointer or reference that leads to an item is attached, however the item is written.
#include "check.h"

struct Field {
  double *data;
  int size;
  double *&pointer() { return data; }
  static double *table;
};
double *Field::table;

template <class Pointer> void through_sum(Pointer pointer) {
#pragma omp target map((1 + pointer)[:1])
  pointer[1] += 1;
}

static void pointers() {
  double values[4] = {};
  Field field{values, 4};
  double *Field::*member = &Field::data;
  Field::table = values;
#pragma omp target map(to: field) map((field.data + 1)[:2])
  field.data[1] += 1;
#pragma omp target map(to: field) map((&field.data[1])[:2])
  field.data[1] += 1;
#pragma omp target map(to: field) map(((char *)field.data)[:16])
  field.data[1] += 1;
#pragma omp target map(to: field) map(field.pointer()[1:2])
  field.data[1] += 1;
#pragma omp target map(to: field) map((field.*member)[:2])
  field.data[1] += 1;
#pragma omp target map(field.table[:2])
  field.table[1] += 1;
  through_sum(values + 0);
  CHECK(values[1] == 7 && field.data == values);
}

template <class Member> struct Holder {
  Member total;
  int step;
  void add() {
#pragma omp target map(total)
    total += step;
#pragma omp target map(to: step)
    total += step;
  }
};

static void references() {
  long total = 0;
  Holder<long &> holder{total, 1}, *pointer = &holder;
  Holder<long> plain{0, 1};
  holder.add();
  plain.add();
#pragma omp target map(holder.total) map(to: holder.step)
  holder.total += holder.step;
#pragma omp target map(pointer->total)
  pointer->total += 1;
#pragma omp target data map(holder.total) map(to: holder.step)
#pragma omp target
  holder.total += holder.step;
  CHECK(total == 5 && plain.total == 2);
}

int main() {
  pointers();
  references();
  return failures;
}

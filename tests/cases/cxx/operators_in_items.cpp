// A list item may go through overloaded operators, which are called only as it is written.
#include <cassert>
#include <map>
#include <omp.h>
#include <span>
#include <string>

struct Row {
  double *data;
  int size;
};

struct Handle {
  Row *row;
  Row *operator->() const { return row; }
};

template <class Result> struct Matrix {
  Result first, second;
  Result operator[](int row) const { return row ? second : first; }
};

int main() {
  double values[6] = {}, *second = values + 3;
  Row row{second, 3};
  Handle handle{&row};
  Matrix<double *> pointers{values, second};
  Matrix<std::span<double>> spans{{values, 3}, {second, 3}};
  std::map<std::string, Row> named{{"u", row}};
  std::map<int, double> numbered{{5, 1}};
#pragma omp target map(handle->data[:handle->size])
  second[0] += 1;
#pragma omp target map(pointers[1][:3])
  second[0] += 1;
#pragma omp target map(spans[1][:3])
  second[0] += 1;
#pragma omp target data map(named["u"].data[:3], numbered[5])
#pragma omp target
  second[0] += 1;
  assert(values[3] == 4 && numbered.size() == 1);
}

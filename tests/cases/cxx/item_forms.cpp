// List items that reach their storage by a sum, a cast, a qualified name or a virtual base.
struct Base {
  int *cells;
};
struct Derived : Base {};

struct Shared {
  int count = 1;
};
struct Diamond : virtual Shared {
  int own = 0;
  void add() {
#pragma omp target map(count)
    count++;
  }
};

template <class T> struct Holder {
  T value = 1;
};
template <class T> struct User : Holder<T> {
  using Holder<T>::value;
  T overwrite() {
#pragma omp target firstprivate(value)
    Holder<T>::value = 7;
    return value;
  }
};

int main() {
  int first[4] = {}, second[2] = {}, *rows[2] = {first, second}, **table = rows, *row = first;
#pragma omp target map(table[0 : 2]) map((*(table + 1))[0 : 2])
  table[1][1] = 1;
#pragma omp target map((row + 1)[0 : 2])
  row[1] = 2;
#pragma omp target map(*(row + 2))
  row[2] = 3;
  Derived object{{first}};
  Base *base = &object;
#pragma omp target map(object, object.Base::cells[0 : 1])
  object.cells[0] = 4;
#pragma omp target map(object) map(static_cast<Derived *>(base)->cells[3 : 1])
  object.cells[3] = 5;
  Diamond diamond;
  diamond.add();
#pragma omp target map(diamond.count)
  diamond.count++;
  return second[1] != 1 || first[1] != 2 || first[2] != 3 || first[0] != 4 || first[3] != 5 || diamond.count != 3 ||
         User<int>().overwrite() != 1;
}

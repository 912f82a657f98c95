// `&S::m` and `sizeof(S::m)` name no object's member, so nothing is mapped or made private for them.
#include <cassert>
#include <functional>
#include <type_traits>

struct Point {
  double x, y;
  union {
    int first, second;
  };
};

template <double Point::*Member> double get(const Point &point) { return point.*Member; }

template <class Object, class Pointer> double read(const Object &object, Pointer pointer) {
  if constexpr (std::is_member_pointer_v<Pointer>)
    return object.*pointer;
  else
    return *pointer;
}

struct Scale {
  double factor = 2;

  void privatised(const Scale &other) {
    double theirs = 0, own = 0;
#pragma omp target firstprivate(factor) map(from: theirs, own) map(to: other)
    {
      factor++;
      theirs = read(other, &Scale::factor);
      own = read(other, &(Scale::factor));
    }
    assert(theirs == 7 && own == 3);
#pragma omp parallel num_threads(1) firstprivate(factor)
    theirs = read(other, &Scale::factor) + factor;
    assert(theirs == 9);
    [*this, &own] {
#pragma omp parallel num_threads(1)
      own = this->*&Scale::factor + factor;
    }();
    assert(own == 4);
  }
};

template <class Base> struct Derived : Base {
  using Base::factor;

  void privatised(const Base &other) {
    double sum = 0;
#pragma omp parallel num_threads(1) firstprivate(factor)
    sum = read(other, &Base::factor) + factor;
    assert(sum == 9);
  }
};

int main() {
  Point point{1, 2, {3}};
  double sum = 0;
#pragma omp target map(from: sum)
  sum = get<&Point::y>(point) + std::invoke(&Point::x, point) + sizeof(Point::y) + point.*&Point::second +
        decltype(Point::x){};
  assert(sum == 14);

  Scale own, other{7};
  own.privatised(other);
  Derived<Scale>().privatised(other);
}

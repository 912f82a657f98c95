// The mapper that is visible at a construct applies however the object gets there.
// FLAGS: -O0 -Wno-vla-cxx-extension
#include <assert.h>

struct Span {
  int count, *values;
};

namespace spans {
#pragma omp declare mapper(Span span) map(span, span.values[0 : span.count])
#pragma omp declare mapper(twice : Span span) map(mapper(default), tofrom : span) map(span.values[0 : 1])

template <class... T> void increment(T &...pack) {
#pragma omp target
  (pack.values[0]++, ...);
}

template <class T> struct Base {
  Span member;
  static inline Span shared;
};

template <class T> struct Derived : Base<T> {
  void increment() {
#pragma omp target
    Base<T>::member.values[0]++, Base<T>::shared.values[0]++;
  }
};
} // namespace spans
namespace alias = spans;

struct Left : virtual Span {};
struct Both : Left {
  long wide[3];
};

template <class T> struct Buffer {
  T *values;
};

template <class T> T in_block(int length) {
  T value = 1;
  struct Holder : Buffer<T> {
    Buffer<T> inner;
  } holder{{&value}, {&value}};
  Buffer<T> many[length];
  many[0] = many[1] = holder;
#pragma omp declare mapper(Buffer<T> buffer) map(buffer, buffer.values[0 : 1])
#pragma omp target
  holder.values[0] += holder.inner.values[0];
  auto twice = [&] { many[1].values[0] *= 2; };
#pragma omp target
  twice();
  return value;
}

struct Padded {
  Padded() {}
  long first;
  char last;
};

struct Packed : Padded {
  char in_padding = 7;
};

void fill(Padded &base) {
#pragma omp target map(from : base)
  base.first = base.last = 1;
}

int main() {
  int cells[2] = {};
  Span span{1, cells};
  Both both;
  both.count = 1, both.values = cells + 1;
  spans::increment(span, both);
  spans::Derived<int> derived;
  derived.member = span, derived.shared = both;
  derived.increment();
#pragma omp target map(mapper(alias::twice), tofrom : span)
  span.values[0]++;
  assert(cells[0] == 3 && cells[1] == 2);
  {
    using namespace spans;
    Left &left = both;
#pragma omp target data map(both)
    {
      cells[1] = 20;
#pragma omp target update to(left)
    }
    assert(cells[1] == 20);
  }
  assert(in_block<int>(2) == 4 && in_block<double>(2) == 4);

  struct Local {
    int *values;
#pragma omp declare mapper(Local local) map(local, local.values[0 : 1])
  } local{cells};
#pragma omp target
  local.values[0] = 30;
  assert(cells[0] == 30);

  Packed packed;
  fill(packed);
  assert(packed.last == 1 && packed.in_padding == 7);
}

// Constructs among the things that real C++ does: templates, dependent bases, packs, lambdas.
#include "check.h"
#include <array>
#include <cassert>
#include <functional>
#include <stdexcept>
#include <string>
#include <vector>

enum Color { R, G, B, N };

template <class T, int K> struct Vec {
  T v[K];

  Vec() {
#pragma omp simd
    for (int i = 0; i < K; i++) v[i] = i;
  }

  T dot(const Vec &o) const {
    T s = T();
#pragma omp simd reduction(+ : s) simdlen(K)
    for (int i = 0; i < K; ++i) s += v[i] * o.v[i];
    return s;
  }
};

template <class T> struct Base {
  T m = 3;
  T *p;
  int n = 4;
};

template <class T> struct Der : Base<T> {
  using Base<T>::n;

  T f() {
    T s = 0;
#pragma omp parallel for reduction(+ : s) firstprivate(n)
    for (int i = 0; i < n; i++) s += this->m;
    return s;
  }

  int i;

  int g() {
    int s = 0;
#pragma omp parallel for reduction(+ : s) lastprivate(i)
    for (i = 0; i < this->n; i++) s += i;
    return s + i;
  }
};

template <class... A> int pack(A... a) {
  int s = 0;
#pragma omp parallel num_threads(2) reduction(+ : s)
  s += (a + ...);
  return s;
}

template <class F> void forall(int n, F f) {
#pragma omp parallel for firstprivate(f)
  for (int i = 0; i < n; i++) f(i);
}

template <int A, int B> constexpr int add() { return A + B; }

template <class T> T at(T n) {
  T x = 0;
#pragma omp parallel for schedule(static, (add<1, 2>()))
  for (T i = add<0, 0>(); i < static_cast<T>(n); i += add<1, 0>()) {
#pragma omp atomic
    x += static_cast<T>(i);
  }
  return x;
}

template <class T> int fl(T bound) {
  int c = 0;
#pragma omp parallel for reduction(+ : c)
  for (int i = 0; i < bound; i++) c++;
  return c;
}

struct W {
  int &r;
  mutable int k = 0;
  static int st;

  void f() const {
#pragma omp parallel private(k) reduction(+ : r) firstprivate(st) num_threads(2)
    {
      k = 1;
      r += k + st;
    }
  }
};

int W::st = 1;

int refs(int &x, const std::vector<int> &v, double (&a)[3]) {
#pragma omp parallel for firstprivate(v) lastprivate(x) reduction(max : a)
  for (std::size_t i = 0; i < v.size(); ++i) {
    x = v[i];
    a[i] = a[i] > v[i] ? a[i] : v[i];
  }
  return x;
}

int main() {
  Vec<float, 4> a;
  CHECK(a.dot(a) == 14);
  Der<long> d;
  CHECK(d.f() == 12);
  CHECK(d.g() == 10);
  CHECK(pack(1, 2, 3) == 12);
  std::vector<int> v(10);
  forall(10, [&](int i) { v[i] = i; });
  CHECK(v[9] == 9);
  CHECK(at(5L) == 10);
  CHECK(at<unsigned short>(5) == 10);
  CHECK(fl(2.5) == 3);
  CHECK(fl(4u) == 4);
  int r = 0;
  W{r}.f();
  CHECK(r == 4);
  int x = 0;
  double arr[3] = {0, 9, 0};
  CHECK(refs(x, {1, 2, 3}, arr) == 3 && arr[1] == 9 && arr[2] == 3);
  const int K = 4;
  constexpr int L = 2;
  std::array<int, 4> z{};
  bool all = true;
  char ch = 0;
#pragma omp parallel for firstprivate(K) default(none) shared(z) reduction(&& : all)               \
    reduction(| : ch)
  for (int i{0}; i < K; i++) {
    std::array<int, K * L> loc{};
    z[i] = loc.size();
    all = all && i < 4;
    ch |= 1 << i;
  }
  CHECK(z[3] == 8 && all && ch == 15);
  int caught = 0;
#pragma omp parallel num_threads(2)
  try {
    throw std::runtime_error("x");
  } catch (std::exception &) {
#pragma omp atomic
    caught++;
  }
  CHECK(caught == 2);
  std::string s;
#pragma omp parallel num_threads(3) private(s)
  {
#pragma omp single copyprivate(s)
    s = "hello there, a long string";
    CHECK(s.size() == 26);
    assert(s[0] == 'h');
    static int once = 0;
    (void)once;
    auto f = [&, s] {
#pragma omp for
      for (int i = 0; i < 10; i++) v[i] = s.size();
    };
    f();
  }
  CHECK(v[9] == 26);
  int t = 0;
#pragma omp parallel for reduction(+ : t)
  for (int k : {1, 2, 3}) t += k;
#pragma omp parallel for collapse(2) reduction(+ : t)
  for (auto &k : v)
    for (int c = R; c < N; c++) t += k;
  CHECK(t == 6 + 780);
  if (t)
#pragma omp parallel for
    for (int i = 0; i < 1; i++)
      if (i)
        t = 0;
      else
        t = 1;
  else
    t = 5;
  CHECK(t == 1);
  std::vector<std::vector<double>> h(2, std::vector<double>(2));
#pragma omp parallel for
  for (int i = 0; i < 8; i++) {
#pragma omp atomic
    h[i % 2].at(1) += 1.5f;
#pragma omp atomic
    *(int *)&t += 1;
#pragma omp atomic
    std::get<0>(z)++;
#pragma omp atomic
    (*reinterpret_cast<unsigned *>(&x))--;
#pragma omp atomic write
    all = false;
  }
  CHECK(h[1][1] == 6 && t == 9 && z[0] == 16);
  return failures;
}

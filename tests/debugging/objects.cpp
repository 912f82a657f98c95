#include <vector>

struct Solver {
  double step = 0.5, total = 0;

  template <class T> void advance(T &weight, std::vector<T> list) {
#pragma omp parallel num_threads(1) firstprivate(list)
    {
      list.push_back(weight);
#pragma omp task
      total += step * weight * list[1]; // STOP
      // (gdb) print weight => = 3
      // (gdb) print list._M_impl._M_start[1] => = 3
      // (gdb) print this->step => = 0.5
      // (gdb) print step => = 0.5
    }
#pragma omp target map(tofrom: weight)
    total += step * weight++; // STOP
    // (gdb) print weight => = 3
    // (gdb) print *this => total = 4.5
  }
};

static void add_to(int &sum) {
#pragma omp parallel for num_threads(1)
  for (int i = 5; i < 7; i++)
    sum += i; // STOP
  // (gdb) print i => = 5
}

int main() {
  int a = 1, b[4][4] = {{0, 2}}, c[2][2][2] = {{{3}}}, weight = 3;
  bool flag = true;
  Solver().advance(weight, {1});

  // A scalar and an array each way: by value, mapped explicitly, and mapped implicitly.
#pragma omp target parallel num_threads(2) firstprivate(a, b) map(tofrom: c, flag)
  {
    int &alias = c[0][0][0], *cell = &b[0][1];
    int seen = alias + *cell + a + flag; // STOP
    // (gdb) print alias => : 3
    // (gdb) print *cell => = 2
    // (gdb) print a => = 1
    // (gdb) print b[0] => = {0, 2, 0, 0}
    // (gdb) print flag => = true
    (void)seen;
  }
#pragma omp target parallel num_threads(2) firstprivate(a) map(tofrom: b, c) map(to: flag)
  {
    int seen = c[0][0][0] + b[0][1] + a + flag; // STOP
    // (gdb) print c[0] => = {{3, 0}, {0, 0}}
    // (gdb) whatis b => int [4][4]
    // (gdb) print a => = 1
    (void)seen;
  }
  auto run = [&] {
#pragma omp target parallel num_threads(2) map(tofrom: a) map(from: flag)
#pragma omp masked
    flag = ++a + b[0][1] == 5; // STOP
    // (gdb) print a => = 1
    // (gdb) print b[0][1] => = 2
  };
  run();
  add_to(a);
  return flag || weight != 4;
}

#include <omp.h>

int global = 7;
struct point { int x, y; };

static void work(int n, double rows[][n]) {
  int shared = 1, first = 2, own = 0, sum = 0;
  int grid[2][3] = {{1, 2, 3}, {4, 5, 6}};
  int ragged[n];
  struct point corner = {8, 9};
  for (int i = 0; i < n; i++) ragged[i] = 10 * i;
#pragma omp parallel num_threads(2) firstprivate(first, corner) private(own)
  {
    own = 40 + first++ + corner.x;
    int inner = shared + grid[1][2] + ragged[2] + rows[1][1] + global; // STOP
    // (gdb) print shared => = 1
    // (gdb) print first => = 3
    // (gdb) print own => = 50
    // (gdb) print corner => = {x = 8, y = 9}
    // (gdb) print grid => = {{1, 2, 3}, {4, 5, 6}}
    // (gdb) print ragged => = {0, 10, 20}
    // (gdb) print (*rows)[n + 1] => = 2.5
    // (gdb) print global => = 7
    // (gdb) info locals => own = 50
    // (gdb) backtrace 1 => work.parallel
    // (gdb) set scheduler-locking on =>
    // (gdb) next => inner += own;
    // (gdb) print inner => = 36
    // (gdb) set scheduler-locking off =>
    inner += own;
#pragma omp for reduction(+: sum) collapse(2)
    for (int i = 0; i < n; i++)
      for (int j = 4; j > 0; j--)
        sum += i * j + inner; // STOP if i == 0 && j == 3
    // (gdb) print sum => = 86
    // (gdb) print own => = 50
    // (gdb) print n => = 3
    // (gdb) backtrace 1 => work.parallel
    // (gdb) print shared => = 1
#pragma omp single
#pragma omp task firstprivate(ragged)
    shared += inner + corner.y + ragged[1]; // STOP
    // (gdb) print inner => = 86
    // (gdb) print corner => = {x = 8, y = 9}
    // (gdb) print ragged => = {0, 10, 20}
    // (gdb) whatis corner => struct point
    // (gdb) print shared => = 1
    // (gdb) backtrace 1 => work.task
  }
  global = shared + sum; // STOP
  // (gdb) print shared => = 106
}

int main(void) {
  static int tally[2] = {4, 5};
#pragma omp parallel for num_threads(1)
  for (int i = 0; i < 2; i++)
    tally[i]++; // STOP if i == 1
  // (gdb) print tally => = {5, 5}
  double rows[2][3] = {{0}, {0, 2.5}};
  work(3, rows);
  return global != 106 + 30 + 12 * 86;
}

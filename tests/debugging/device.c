int limits[2] = {1, 2};
#pragma omp declare target(limits)

static int count(void) {
  static int calls = 20;
  calls++;
  return calls + limits[0]; // STOP
  // (gdb) print calls => = 21
  // (gdb) print limits[1] => = 3
}

static __attribute__((noinline)) int twice(const int *value) {
  return 2 * *value; // STOP
  // (gdb) print *value => = 5
  // (gdb) backtrace => device.c
}

int main(int argc, char **argv) {
  int n = argc + 2, scale = 5, grid[2][3] = {{1, 2, 3}, {4, 5, 6}}, ragged[n], out[8] = {0};
  int *cells = out;
  for (int i = 0; i < n; i++) ragged[i] = 10 * i;
#pragma omp target teams distribute parallel for map(tofrom: cells[0:8]) map(to: grid, ragged)
  for (int i = 0; i < 8; i++) {
    int product = scale * i; // STOP if i == 3
    // (gdb) print scale => = 5
    // (gdb) print grid => = {{1, 2, 3}, {4, 5, 6}}
    // (gdb) print ragged => = {0, 10, 20}
    // (gdb) info locals => grid =
    // (gdb) backtrace 1 => main.
    // (gdb) set scheduler-locking on =>
    // (gdb) next => cells[i] = product
    // (gdb) print product => = 15
    // (gdb) next =>
    // (gdb) print cells[3] => = 41
    // (gdb) set scheduler-locking off =>
    cells[i] = product + grid[1][2] + ragged[2];
  }
#pragma omp target teams num_teams(1) thread_limit(4) map(tofrom: out)
  {
    int team[2] = {11, 12}, escaped = scale;
#pragma omp parallel num_threads(4)
    {
      int mine = team[1] + twice(&escaped);
#pragma omp barrier
#pragma omp masked
      out[0] = mine + team[0] + escaped; // STOP
      // (gdb) print team => = {11, 12}
      // (gdb) print escaped => = 5
      // (gdb) print mine => = 22
      // (gdb) print out[1] => = 31
    }
  }
#pragma omp target map(from: n)
  {
    limits[1]++;
    n = count(); // STOP
    // (gdb) print limits => = {1, 3}
    // (gdb) backtrace 1 => main.target
  }
  return out[0] != 38 || n != 22 || !argv;
}

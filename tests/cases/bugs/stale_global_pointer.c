// `target update to(table)` would only bring the host's address.
// OUTPUT: as in `map(table[0:LENGTH])`
static int values[4] = {7}, *table;
#pragma omp declare target(table)

static int first(void) { return table ? table[0] : 7; } // BUG: stale

int main(void) {
  int out;
  table = values;
#if FIXED
#pragma omp target data map(to: table[0:4])
#endif
#pragma omp target map(from: out)
  out = first();
  return out != 7;
}

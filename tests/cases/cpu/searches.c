// Bisections, which prefetch for both outcomes, find what they find on the host.
// FLAGS: -O2 -fferry-lanes=never
// FLAGS: -O3 -march=native
enum { N = 1000, KEYS = 3 * N + 9 };

static int lower_bound(const double *items, int count, double key) {
  int low = 0, high = count;
  while (low < high) {
    int middle = (low + high) / 2;
    if (items[middle] < key) low = middle + 1;
    else high = middle;
  }
  return low;
}

static long find(const double *items, long count, double key) {
  for (long low = 0, high = count - 1; low <= high;) {
    long middle = low + (high - low) / 2;
    if (items[middle] == key) return middle;
    if (items[middle] > key) high = middle - 1;
    else low = middle + 1;
  }
  return -1;
}

static long by_pointer(const double *items, long count, double key) {
  const double *first = items;
  for (long half; count > 1; count -= half) {
    half = count / 2;
    first = first[half] <= key ? first + half : first;
  }
  return first - items;
}

int main(void) {
  double items[N];
  long found[3][KEYS];
  for (int i = 0; i < N; i++) items[i] = 3 * i;
  for (int count = 0; count <= N; count += count < 4 ? 1 : 249) {
#pragma omp target teams distribute parallel for
    for (int key = 0; key < KEYS; key++) {
      found[0][key] = lower_bound(items, count, key);
      found[1][key] = find(items, count, key);
      found[2][key] = by_pointer(items, count, key);
    }
    for (int key = 0; key < KEYS; key++) {
      if (found[0][key] != lower_bound(items, count, key)) return 1;
      if (found[1][key] != find(items, count, key)) return 2;
      if (found[2][key] != by_pointer(items, count, key)) return 3;
    }
  }
}

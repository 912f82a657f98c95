// A plug-in. Two copies of it must share one mapping table.
static int calls = 0;
#pragma omp declare target enter(calls)

void enter(int *value) {
#pragma omp target enter data map(to: value[0:1])
}

void add(int *value) {
#pragma omp target map(present, alloc: value[0:1])
  *value += ++calls;
}

void leave(int *value) {
#pragma omp target exit data map(from: value[0:1])
}

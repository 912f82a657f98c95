// A `const` pointer to a static variable is translated like any other, though its value is known.
#include <cassert>

double table[4] = {1, 2, 3, 4};
double *const last = table + 3;

int resident[2] = {5, 6}, linked[2] = {7, 8};
#pragma omp declare target enter(resident) link(linked)
int *const to_resident = resident + 1, *const to_linked = linked + 1;

static int both() { return *to_resident + *to_linked; }

static void declared() {
  int *const local = resident;
  int sum = 0;
#pragma omp target map(to: linked) map(from: sum)
  sum = both() + *to_resident + *to_linked + *local;
  assert(sum == 33);
#pragma omp target data map(table)
#pragma omp target
  *last = 9;
  assert(table[3] == 9);
}

template <class Body> void forall(int count, Body body) {
#pragma omp target teams distribute parallel for
  for (int i = 0; i < count; i++)
    body(i);
}

int main() {
  double *const first = table;
  const char *const text = "ab";
  double sum = 0;
#pragma omp target map(first[:3], last[:1]) map(from: sum)
  {
    sum = first[1] + *last + [=] { return first[2]; }() + (text[1] - text[0]);
    first[0] = 7;
  }
  assert(sum == 10 && table[0] == 7);

  static int squares[8];
  int *const out = squares;
#pragma omp target data map(from: squares)
  {
    forall(4, [=](int i) { out[i] = i * i; });
    forall(4, [&](auto i) { out[4 + i] = out[i]; });
  }
  assert(squares[3] == 9 && squares[7] == 9);
  declared();
}

// The corners of mapping: members, partial presence, pointers at a mapping's edges, late attachment,
// strides, and constants.
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

static int bad;
#define CHECK(test) \
  if (!(test)) bad = printf("line %d: %s\n", __LINE__, #test)
#define PRESENT(address) omp_target_is_present(address, omp_get_default_device())

static void members(void) {
  struct { char before[100]; short a; char gap[5]; double b; char after[100]; } s = {.a = 1, .b = 2};
#pragma omp target enter data map(to: s.b, s.a)
  CHECK(PRESENT(&s.a) && !PRESENT(s.before) && !PRESENT(s.after));
  CHECK((size_t)omp_get_mapped_ptr(&s.b, 0) % sizeof s.b == 0);
  // The implicit map of all of `s` takes the part that is there.
#pragma omp target
  s.b += s.a;
#pragma omp target exit data map(from: s.a, s.b)
  CHECK(s.b == 3 && !PRESENT(&s.a));
}

static void edges(void) {
  int *p = calloc(100, sizeof *p), *end = p + 60, *unmapped = p + 90;
  size_t length = 0, value = 0;
#pragma omp target enter data map(to: p[50:10])
#pragma omp target map(from: length, value)
  {
    p[55] = 7;
    length = end - p;
    value = (size_t)unmapped;
  }
  CHECK(length == 60 && value == (size_t)unmapped);
#pragma omp target update from(p[55:1])
#pragma omp target exit data map(delete: p[52:0])
  CHECK(p[55] == 7 && !PRESENT(p + 50));
  free(p);
}

static void late_attachment(void) {
  int x[2] = {1, 2}, y[2] = {10, 20};
  struct { int *x, sum, *y; } s = {x, 0, y};
#pragma omp target enter data map(to: s.x[0:2])
#pragma omp target enter data map(to: s.y[0:2])
  x[1] = y[1] = -1;
#pragma omp target data map(tofrom: s)
  {
    s.sum = 100;
#pragma omp target update to(s)
#pragma omp target
    s.sum += s.x[1] + s.y[1];
  }
#pragma omp target exit data map(release: s.x[0:2], s.y[0:2])
  CHECK(s.sum == 122 && s.x == x && s.y == y && !PRESENT(x) && !PRESENT(y));
}

static void strides(void) {
  int m[9][10] = {{0}};
#pragma omp target data map(tofrom: m)
  {
    for (int i = 0; i < 90; i++) m[i / 10][i % 10] = i;
#pragma omp target update to(m[1:4:2][0:3:3])
  }
  for (int r = 0; r < 9; r++)
    for (int c = 0; c < 10; c++) CHECK(m[r][c] == (r % 2 && c % 3 == 0 && c < 9 ? r * 10 + c : 0));
}

static void constants(void) {
  static const int small[4] = {1, 2}, large[20000] = {[19999] = 4};
  int *p = (int *)small, *q = (int *)large, sum = 0;
#pragma omp target map(tofrom: p[0:4], q[0:20000], sum)
  sum = p[1] + q[19999];
  CHECK(sum == 6);
}

static void firstprivates(int offload) {
  char odd[3] = {1, 2, 3};
  double wide[40] = {[39] = 4}, sum = 0;
#pragma omp target if(offload) firstprivate(odd, wide) map(from: sum)
  {
    sum = odd[2] + wide[39];
    odd[2] = wide[39] = 0;
  }
  CHECK(sum == 7 && odd[2] == 3 && wide[39] == 4);
}

int main(void) {
  members();
  edges();
  late_attachment();
  strides();
  constants();
  firstprivates(0);
  firstprivates(1);
  return bad != 0;
}

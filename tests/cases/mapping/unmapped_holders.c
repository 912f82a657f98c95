// A kernel reaches a mapped array through structs that no clause maps.
#include "check.h"

struct Field { int n; double *values; };
struct Mesh { int id; struct Field *field, own; };

static void add(struct Field *field, double step) {
#pragma omp target teams distribute parallel for
  for (int i = 0; i < field->n; i++) field->values[i] += step;
}

int main(void) {
  double a[4] = {0}, b[4] = {0}, c[4] = {0};
  struct Field fields[2] = {{4, a}, {4, b}}, *s = fields;
#pragma omp target enter data map(to: s->values[:4])
  add(s, 1);
  add(s, 2);
  CHECK(a[3] == 0 && !PRESENT(s));
#pragma omp target exit data map(from: s->values[:4])
  CHECK(a[3] == 3 && s->values == a);

#pragma omp target data map(s[0].values[:4], s[1].values[1:3])
#pragma omp target
  s[1].values[2] = s[0].values[2] + 1;
  CHECK(b[2] == 4);

  struct Mesh mesh = {5, s, {4, c}}, *m = &mesh;
#pragma omp target data map(m->field->values[:4], m->own.values[:4])
  {
#pragma omp target
    m->own.values[0] = m->field->values[0] = ++m->id;
    CHECK(mesh.id == 6 && a[0] == 3 && c[0] == 0);
#pragma omp target
    mesh.field->values[1] = mesh.id;
  }
  CHECK(a[0] == 6 && a[1] == 6 && c[0] == 6 && mesh.field == s);

  // The struct may still be mapped by itself, after its array.
#pragma omp target enter data map(to: s->values[:4])
#pragma omp target enter data map(to: s[:1])
  add(s, 1);
#pragma omp target exit data map(from: s->values[:4]) map(release: s[:1])
  CHECK(a[3] == 4 && !PRESENT(s) && !PRESENT(a));
  return failures;
}

#include <assert.h>
#include <stdarg.h>

struct small { float x, y; long z; };
struct large { int values[9]; };

static double read_all(const char *kinds, va_list list) {
  double sum = 0;
  for (; *kinds; kinds++) {
    if (*kinds == 'i') sum += va_arg(list, int);
    if (*kinds == 'd') sum += va_arg(list, double);
    if (*kinds == 'p') sum += *va_arg(list, int *);
    if (*kinds == 'l') sum += va_arg(list, struct large).values[8];
    if (*kinds == 's') {
      const struct small small = va_arg(list, struct small);
      sum += small.y + small.z;
    }
  }
  return sum;
}

static double twice(const char *kinds, ...) {
  va_list list, copy;
  va_start(list, kinds);
  va_copy(copy, list);
  const double sum = read_all(kinds, list) + read_all(kinds, copy);
  va_end(copy);
  va_end(list);
  return sum;
}

int main(void) {
  double sums[4];
#pragma omp target parallel for map(from: sums)
  for (int i = 0; i < 4; i++)
    sums[i] = twice("idlsp", 'a', 0.5f, (struct large){{[8] = 100}}, (struct small){1, 2, 3}, &i) + twice("");
  for (int i = 0; i < 4; i++) assert(sums[i] == 2 * (202.5 + i));
}

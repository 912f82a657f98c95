// Addresses that reach other threads through integers, bytes, unions, globals and by-value structs.
#include <assert.h>
#include <omp.h>
#include <stdint.h>
#include <string.h>

static int *posted;
#pragma omp declare target enter(posted)

struct big { int values[12]; };

__attribute__((noinline)) static int *identity(int *pointer) { return pointer; }

__attribute__((noinline)) static int sum_of_copy(struct big copy) {
#pragma omp parallel for
  for (int i = 0; i < 12; i++) copy.values[i] += i;
  int sum = 0;
  for (int i = 0; i < 12; i++) sum += copy.values[i];
  return sum;
}

int main(void) {
  int got[7];
  volatile uintptr_t key = 0x5a5a;
#pragma omp target map(from: got)
  {
    int a = 0, b = 0, c = 0, d = 0, e = 0, *to_b = &b, untouched = 0;
    uintptr_t hidden = (uintptr_t)&a ^ key;
    unsigned char bytes[sizeof to_b];
    for (unsigned i = 0; i < sizeof bytes; i++) bytes[i] = ((unsigned char *)&to_b)[i];
    union { int *pointer; double real; } pun = {&c};
    double real = pun.real;
    struct { int *first, *second; } pair = {&untouched, &e};
    posted = identity(&d);
#pragma omp parallel num_threads(6)
    switch (omp_get_thread_num()) {
    case 1: *(int *)(hidden ^ key) = 1; break;
    case 2: { int *pointer; memcpy(&pointer, bytes, sizeof pointer); *pointer = 2; break; }
    case 3: { union { double real; int *pointer; } back = {real}; *back.pointer = 3; break; }
    case 4: *posted = 4; break;
    case 5: *pair.second = 5; break;
    }
    struct big original = {{100}};
    got[0] = a, got[1] = b, got[2] = c, got[3] = d, got[4] = e + *pair.first;
    got[5] = sum_of_copy(original), got[6] = original.values[11];
  }
  for (int i = 0; i < 5; i++) assert(got[i] == i + 1);
  assert(got[5] == 166 && got[6] == 0);
}

// Stands for a profiler's NVTX library, and prints the ranges.
#include <stddef.h>
#include <stdio.h>

typedef void (*function)(void);
struct callbacks { size_t size; int (*table)(int, function ***, unsigned *); };
enum { CALLBACKS = 1, VERSION = 3, CORE = 1, SYNC = 6, PUSH = 9, POP = 11 };

static int push(const char *name) { return printf("[%s", name); }
static int pop(void) { return puts("]"); }

int InitializeInjectionNvtx2(const struct callbacks *(*export_table)(unsigned)) {
  function **table;
  unsigned size;
  if (!export_table(VERSION) || !export_table(CALLBACKS)->table(SYNC, &table, &size)) return 0;
  if (!export_table(CALLBACKS)->table(CORE, &table, &size) || size <= POP) return 0;
  *table[PUSH] = (function)push;
  *table[POP] = (function)pop;
  return 1;
}

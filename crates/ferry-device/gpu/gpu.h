/* What the GPU's hardware and driver provide. */
#pragma once
#include <stddef.h>
#include <stdint.h>

void *malloc(size_t);
void free(void *);
int vprintf(const char *format, void *arguments);
void __assertfail(const char *message, const char *file, unsigned line, const char *function,
                  size_t character_size);

_Noreturn void __ferry_stop(const char *message, const char *file, int line);

static inline void fence(void) { __nvvm_membar_gl(); }

/* Atomic instructions can't reach a stack, where no other thread can compete either. */
static inline bool claim(int *flag) {
  if (!__nvvm_isspacep_local(flag)) return __nvvm_atom_cas_gen_i(flag, 0, 1) == 0;
  int was = *flag;
  *flag = 1;
  return !was;
}

static inline bool try_acquire(int *flag) {
  if (!claim(flag)) return false;
  fence();
  return true;
}

static inline void acquire(int *flag) {
  while (!try_acquire(flag)) {}
}

static inline void release(int *flag) {
  fence();
  if (__nvvm_isspacep_local(flag))
    *flag = 0;
  else
    __nvvm_atom_xchg_gen_i(flag, 0);
}

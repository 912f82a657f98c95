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

static inline bool try_acquire(int *flag) {
  if (__atomic_exchange_n(flag, 1, __ATOMIC_RELAXED)) return false;
  __atomic_thread_fence(__ATOMIC_ACQUIRE);
  return true;
}

static inline void acquire(int *flag) {
  while (!try_acquire(flag)) {}
}

static inline void release(int *flag) { __atomic_store_n(flag, 0, __ATOMIC_RELEASE); }

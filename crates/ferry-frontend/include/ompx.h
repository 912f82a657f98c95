/* LLVM's extensions for code that is written like CUDA: thread and block numbers, barriers, and
 * shuffles and ballots. A warp is 32 threads with consecutive numbers; on the host it is one. */
#ifndef FERRY_OMPX_H
#define FERRY_OMPX_H

#include <omp.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

__attribute__((__nothrow__)) int __ferry_device_kind(void);
__attribute__((__nothrow__)) unsigned __ferry_shuffle(unsigned, unsigned, int), __ferry_ballot(unsigned, int);

#define FERRY_OMPX static __inline__ __attribute__((__always_inline__, __unused__))

enum {
  ompx_relaxed = __ATOMIC_RELAXED,
  ompx_acquire = __ATOMIC_ACQUIRE,
  ompx_release = __ATOMIC_RELEASE,
  ompx_acq_rel = __ATOMIC_ACQ_REL,
  ompx_seq_cst = __ATOMIC_SEQ_CST
};
enum { ompx_dim_x, ompx_dim_y, ompx_dim_z };

/* Teams and their threads have one dimension. */
FERRY_OMPX int ompx_thread_id(int __dim) { return __dim ? 0 : omp_get_thread_num(); }
FERRY_OMPX int ompx_block_dim(int __dim) { return __dim ? 1 : omp_get_num_threads(); }
FERRY_OMPX int ompx_block_id(int __dim) { return __dim ? 0 : omp_get_team_num(); }
FERRY_OMPX int ompx_grid_dim(int __dim) { return __dim ? 1 : omp_get_num_teams(); }

FERRY_OMPX void ompx_sync_block(int __ordering) {
  (void)__ordering;
#pragma omp barrier
}
FERRY_OMPX void ompx_sync_block_acq_rel(void) { ompx_sync_block(ompx_acq_rel); }

FERRY_OMPX uint64_t ompx_ballot_sync(uint64_t __mask, int __predicate) {
  if (__ferry_device_kind() == 0) return __predicate != 0;
  return __ferry_ballot((unsigned)__mask, __predicate);
}

FERRY_OMPX int ompx_shfl_down_sync_i(uint64_t __mask, int __value, unsigned __delta, int __width) {
  unsigned __lane = (unsigned)omp_get_thread_num() % 32;
  unsigned __last = __lane | (unsigned)(__width < 32 ? __width - 1 : 31);
  if (__ferry_device_kind() == 0) return __value;
  if (__delta <= __last - __lane) __lane += __delta;
  return (int)__ferry_shuffle((unsigned)__mask, (unsigned)__value, (int)__lane);
}

#define FERRY_OMPX_SHUFFLE(type, name)                                                  \
  FERRY_OMPX type name(uint64_t __mask, type __value, unsigned __delta, int __width) {  \
    int __low, __high = 0;                                                              \
    __builtin_memcpy(&__low, &__value, 4);                                              \
    __builtin_memcpy(&__high, (char *)&__value + 4, sizeof __value - 4);                \
    __low = ompx_shfl_down_sync_i(__mask, __low, __delta, __width);                     \
    if (sizeof __value > 4) __high = ompx_shfl_down_sync_i(__mask, __high, __delta, __width); \
    __builtin_memcpy(&__value, &__low, 4);                                              \
    __builtin_memcpy((char *)&__value + 4, &__high, sizeof __value - 4);                \
    return __value;                                                                     \
  }
FERRY_OMPX_SHUFFLE(float, ompx_shfl_down_sync_f)
FERRY_OMPX_SHUFFLE(long, ompx_shfl_down_sync_l)
FERRY_OMPX_SHUFFLE(double, ompx_shfl_down_sync_d)
#undef FERRY_OMPX_SHUFFLE

#ifdef __cplusplus
}

namespace ompx {

enum { dim_x, dim_y, dim_z };

namespace atomic {
enum OrderingTy {
  relaxed = ompx_relaxed,
  acquire = ompx_acquire,
  release = ompx_release,
  acq_rel = ompx_acq_rel,
  seq_cst = ompx_seq_cst
};
}

#define FERRY_OMPX_NUMBER(name)                                 \
  FERRY_OMPX int name(int __dim) { return ompx_##name(__dim); } \
  FERRY_OMPX int name##_x() { return name(dim_x); }             \
  FERRY_OMPX int name##_y() { return name(dim_y); }             \
  FERRY_OMPX int name##_z() { return name(dim_z); }
FERRY_OMPX_NUMBER(thread_id)
FERRY_OMPX_NUMBER(block_dim)
FERRY_OMPX_NUMBER(block_id)
FERRY_OMPX_NUMBER(grid_dim)
#undef FERRY_OMPX_NUMBER

FERRY_OMPX void sync_block(int __ordering = atomic::acq_rel) { ompx_sync_block(__ordering); }
FERRY_OMPX uint64_t ballot_sync(uint64_t __mask, int __predicate) { return ompx_ballot_sync(__mask, __predicate); }

#define FERRY_OMPX_SHUFFLE(type, name)                                                            \
  FERRY_OMPX type shfl_down_sync(uint64_t __mask, type __value, unsigned __delta, int __width = 32) { \
    return name(__mask, __value, __delta, __width);                                               \
  }
FERRY_OMPX_SHUFFLE(int, ompx_shfl_down_sync_i)
FERRY_OMPX_SHUFFLE(float, ompx_shfl_down_sync_f)
FERRY_OMPX_SHUFFLE(long, ompx_shfl_down_sync_l)
FERRY_OMPX_SHUFFLE(double, ompx_shfl_down_sync_d)
#undef FERRY_OMPX_SHUFFLE

}
#endif

#undef FERRY_OMPX
#endif

/* The runtime's calls for mapping. */

struct __ferry_maps;
typedef const volatile void *__ferry_address;

typedef struct { int __words[32]; } __ferry_large_result;

void __ferry_may_throw(void);

__attribute__((__nothrow__)) struct __ferry_maps *__ferry_maps_new(void);

__attribute__((__nothrow__)) void
    __ferry_bind(__ferry_address, int, __ferry_size, const char *, __ferry_address, int),
    __ferry_bind_rest(int, int, int, int, int),
    __ferry_block_mapper(void *, int),
    __ferry_context(int),
    *__ferry_argument(void *, int, int),
    __ferry_dispatch(void *, void *(*)(void *, int, int), const char *, int, int, int, ...),
    __ferry_dispatched(void),
    __ferry_map(struct __ferry_maps *, const char *, int, int, __ferry_address, __ferry_address,
                __ferry_index, __ferry_address),
    __ferry_map_strided(struct __ferry_maps *, const char *, int, __ferry_address, __ferry_index,
                        int, const __ferry_index *),
    __ferry_map_objects(struct __ferry_maps *, const char *, int, int, __ferry_address, __ferry_address,
                        __ferry_index, __ferry_address, int),
    __ferry_look_up_references(struct __ferry_maps *, const char *, int, __ferry_address, __ferry_index, int),
    __ferry_map_references(struct __ferry_maps *, const char *, int, __ferry_address, __ferry_index, int),
    __ferry_data_begin(const char *, struct __ferry_maps *, __ferry_index),
    __ferry_data_end(const char *, struct __ferry_maps *),
    __ferry_data_enter(const char *, struct __ferry_maps *, __ferry_index),
    __ferry_data_exit(const char *, struct __ferry_maps *, __ferry_index),
    __ferry_data_update(const char *, struct __ferry_maps *, __ferry_index),
    *__ferry_device_address(struct __ferry_maps *, __ferry_address),
    *__ferry_device_pointer(__ferry_address),
    *__ferry_interop_init(const char *, __ferry_index, int),
    __ferry_interop_use(const char *, void *),
    __ferry_interop_destroy(const char *, void *),
    __ferry_reserve_group_memory(__ferry_size),
    __ferry_error(const char *, int, const char *);

__attribute__((__nothrow__)) int
    __ferry_type(const char *, ...),
    __ferry_has_mapper(int),
    __ferry_kind_of_target(__ferry_index),
    __ferry_get_num_teams(void) __asm__("omp_get_num_teams"),
    __ferry_get_default_device(void) __asm__("omp_get_default_device");

__attribute__((__nothrow__)) void __ferry_set_default_device(int) __asm__("omp_set_default_device");

/* Whether an address lies in an object. */
static __inline__ __attribute__((__always_inline__, __nodebug__)) int
__ferry_is_inside(__ferry_address __member, __ferry_address __object, __ferry_size __size) {
  return (__ferry_size)__member - (__ferry_size)__object < __size;
}

/* Ferry sets the operands of these from Clang's tree. */
static __inline__ __attribute__((__always_inline__, __nodebug__)) __ferry_address
__ferry_base_pointer(__ferry_address __pointer, __ferry_index __is_found) {
  return __is_found ? __pointer : (__ferry_address)0;
}

static __inline__ __attribute__((__always_inline__, __nodebug__)) __ferry_address
__ferry_slot(__ferry_address __holder, __ferry_index __after) {
  return __after ? (const volatile char *)__holder + (__after - 1) : (__ferry_address)0;
}

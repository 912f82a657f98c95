// What generated C++ needs to pass objects, functions and lambdas to a kernel.
namespace __ferry {

// A function has no size, so a byte at its address stands for it.
template <class _Type, bool = __is_function(_Type)> struct object { typedef _Type type; };
template <class _Type> struct object<_Type, true> { typedef char type; };

// Clang uses the variable itself in place of a reference whose initialiser is constant.
// A call of this keeps one from being constant.
__attribute__((__always_inline__, __nodebug__, __nothrow__)) inline void opaque() {}

// The pointer that `->` ends at.
template <class _Type, bool = __is_class(_Type)> struct arrow_of {
  typedef __decay(_Type) type;
  __attribute__((__always_inline__, __nodebug__)) static type get(type __pointer) { return __pointer; }
};

template <class _Type> struct arrow_of<_Type, true> {
  typedef arrow_of<__remove_reference_t(__decltype(((_Type *)0)->operator->()))> next;
  typedef typename next::type type;
  __attribute__((__always_inline__, __nodebug__)) static type get(const _Type &__handle) {
    return next::get(const_cast<_Type &>(__handle).operator->());
  }
};

template <class _Type>
__attribute__((__always_inline__, __nodebug__)) inline typename arrow_of<__remove_reference_t(_Type)>::type
arrow(_Type &&__operand) {
  return arrow_of<__remove_reference_t(_Type)>::get(__operand);
}

// The value of a pointer or an array. It compiles for a class too.
__attribute__((__always_inline__, __nodebug__)) inline __ferry_address pointer_in(__ferry_address __value) { return __value; }
template <class _Type> __ferry_address pointer_in(const _Type &, char (*)[__is_class(_Type) ? 1 : -1] = 0) { return 0; }

// A kernel's copy of an object whose bytes it was sent, unless those will do.
template <class _Type, bool = __is_trivially_copyable(_Type) ||
                              __is_trivially_constructible(boxed<_Type>, boxed<_Type> &)>
struct copy_of {
  enum { is_bytes = 0 };
  boxed<_Type> __box;
  __attribute__((__nodebug__)) explicit copy_of(void *__bytes) : __box(*(boxed<_Type> *)__bytes) {}
};

template <class _Type> struct copy_of<_Type, true> {
  enum { is_bytes = 1 };
  __attribute__((__always_inline__, __nodebug__)) explicit copy_of(void *) {}
};

// The one such copy that all teams of a kernel share. The first team to arrive constructs it, so the
// others wait only for a team that is running. The last to leave destroys it.
template <class _Type, bool = copy_of<_Type>::is_bytes> struct league_copy {
  enum { __acquire = 2, __release = 3, __acquire_release = 4 };
  struct cell : copy_of<_Type> {
    static void *operator new(__ferry_size, void *__place) { return __place; }
    explicit cell(void *__bytes) : copy_of<_Type>(__bytes) {}
  };
  __attribute__((__aligned__(__alignof__(_Type)))) char __object[sizeof(_Type)];
  int __arrived, __is_ready, __left;
  league_copy() : __arrived(0), __is_ready(0), __left(0) {}

  struct member {
    league_copy &__all;
    __attribute__((__nodebug__)) member(league_copy &__league, void *__bytes) : __all(__league) {
      if (__atomic_fetch_add(&__all.__arrived, 1, __acquire_release) == 0) {
        new (__all.__object) cell(__bytes);
        __atomic_store_n(&__all.__is_ready, 1, __release);
      }
      while (!__atomic_load_n(&__all.__is_ready, __acquire)) {}
    }
    __attribute__((__nodebug__)) ~member() {
      if (__atomic_add_fetch(&__all.__left, 1, __acquire_release) == __ferry_get_num_teams())
        ((cell *)__all.__object)->~cell();
    }
  };
};

template <class _Type> struct league_copy<_Type, true> {
  struct member {
    __attribute__((__always_inline__, __nodebug__)) member(league_copy &, void *) {}
  };
};

// Ferry sets these in each instance, from Clang's tree. The values here only give them their range.
template <class _Type> struct facts {
  typedef char instantiated[sizeof(typename object<_Type>::type) + 1];
  enum { is_closure = 1, is_constant_closure = 1, has_mutable_member = 1, has_virtual_base = 1 };
};

}

bool __ferry_is_captured(__ferry_size, ...) throw();

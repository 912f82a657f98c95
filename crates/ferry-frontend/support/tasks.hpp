// Constructs and destroys objects in a task's memory.
namespace __ferry {
struct place { void *__address; };
}

inline __attribute__((__always_inline__, __nodebug__)) void *operator new(__ferry_size, __ferry::place __at) {
  return __at.__address;
}

namespace __ferry {

// A variable that is a task's own if it is a scalar that is not mapped, and is otherwise shared.
template <class _Type, bool = __is_scalar(_Type)> struct copy_if_scalar {
  _Type *__original;
  __attribute__((__nodebug__)) copy_if_scalar(_Type *__from, bool) : __original(__from) {}
  __attribute__((__nodebug__)) void *address() { return (void *)__original; }
};

template <class _Type> struct copy_if_scalar<_Type, true> {
  _Type __copy, *__shared;
  __attribute__((__nodebug__)) copy_if_scalar(_Type *__from, bool __is_mapped)
      : __copy(__is_mapped ? _Type() : *__from), __shared(__is_mapped ? __from : 0) {}
  __attribute__((__nodebug__)) void *address() { return (void *)(__shared ? __shared : &__copy); }
};

template <class _Type> inline __attribute__((__nodebug__)) void copy_into(void *__to, void *__from) {
  place __at = {__to};
  ::new (__at) boxed<_Type>(*(boxed<_Type> *)__from);
}

template <class _Type> inline __attribute__((__nodebug__)) void destroy_each(void *__first, __ferry_size __count) {
  while (__count) ((boxed<_Type> *)__first)[--__count].~boxed();
}

}

// Constructs and destroys objects in a task's memory.
namespace __ferry {
struct place { void *__address; };
}

inline __attribute__((__always_inline__, __nodebug__)) void *operator new(__ferry_size, __ferry::place __at) {
  return __at.__address;
}

namespace __ferry {

template <class _Type> inline __attribute__((__nodebug__)) void copy_into(void *__to, void *__from) {
  place __at = {__to};
  ::new (__at) boxed<_Type>(*(boxed<_Type> *)__from);
}

template <class _Type> inline __attribute__((__nodebug__)) void destroy_each(void *__first, __ferry_size __count) {
  while (__count) ((boxed<_Type> *)__first)[--__count].~boxed();
}

}

// What generated C++ needs for objects, loops and reductions whose types only a template knows.
namespace __ferry {

// An array can be copy-constructed only as a member.
template <class _Type> struct __attribute__((__may_alias__)) boxed { _Type __value; };

template <class _To, class _From>
inline __attribute__((__always_inline__, __nodebug__)) void assign(_To &__to, _From &__from) {
  __to = __from;
}

template <class _To, class _From>
inline __attribute__((__nodebug__)) void assign_each(_To *, _From *, __ferry_size);

template <class _To, class _From, __ferry_size _Count>
inline __attribute__((__nodebug__)) void assign(_To (&__to)[_Count], _From (&__from)[_Count]) {
  ::__ferry::assign_each(__to, __from, _Count);
}

template <class _To, class _From>
inline __attribute__((__nodebug__)) void assign_each(_To *__to, _From *__from, __ferry_size __count) {
  for (__ferry_size __i = 0; __i < __count; ++__i) ::__ferry::assign(__to[__i], __from[__i]);
}

// Objects that were moved to an allocator's memory, until this is destroyed.
template <class _Type> struct moved {
  struct cell {
    static void *operator new(__ferry_size, void *__place) { return __place; }
    explicit cell(_Type &__from) : __value(static_cast<_Type &&>(__from)) {}
    _Type __value;
  };
  cell *__cells;
  __ferry_size __count;

  moved(void *__to, void *__from, __ferry_size __bytes) : __cells((cell *)__to), __count(0) {
    for (; __count < __bytes / sizeof(_Type); ++__count)
      new (__cells + __count) cell(((_Type *)__from)[__count]);
  }
  ~moved() {
    while (__count) __cells[--__count].~cell();
  }
};

// Loops

template <bool, class _Then, class> struct choose { typedef _Then type; };
template <class _Then, class _Else> struct choose<false, _Then, _Else> { typedef _Else type; };

// How the marker's index, of type `index`, stands for a loop's variable: an integer is its own
// index, and an iterator is its start plus the index.
template <class _Type, bool = __is_integral(_Type) || __is_enum(_Type)> struct loop {
  typedef __ferry_index index;
  enum { is_signed = 1 };
  __attribute__((__always_inline__, __nodebug__)) static index first(const _Type &) { return 0; }
  __attribute__((__always_inline__, __nodebug__)) static _Type at(const _Type &__start, index __i) {
    return __start + __i;
  }
  template <class _From, class _To>
  __attribute__((__always_inline__, __nodebug__)) static __ferry_size distance(const _From &__from,
                                                                              const _To &__to) {
    return __to - __from;
  }
};

template <class _Type> struct loop<_Type, true> {
  typedef typename choose<sizeof(_Type) <= 4, int, __ferry_index>::type index;
  enum { is_signed = __is_signed(_Type) };
  __attribute__((__always_inline__, __nodebug__)) static index first(_Type __start) {
    return (index)__start;
  }
  __attribute__((__always_inline__, __nodebug__)) static _Type at(_Type, index __i) {
    return (_Type)__i;
  }
  template <class _From, class _To>
  __attribute__((__always_inline__, __nodebug__)) static __ferry_size distance(_From __from,
                                                                              _To __to) {
    typedef __decltype(__from + __to) _Common;
    return (__ferry_size)(_Common)__to - (__ferry_size)(_Common)__from;
  }
};

// The ends of a range, as a range-based `for` finds them. Pass 0 for the second parameter.
template <class _Type, __ferry_size _Count> _Type *range_begin(_Type (&__all)[_Count], int) { return __all; }
template <class _Type, __ferry_size _Count> _Type *range_end(_Type (&__all)[_Count], int) { return __all + _Count; }
template <class _Type> _Type &any();
template <class _Range> __decltype(any<_Range>().begin()) range_begin(_Range &__all, int) { return __all.begin(); }
template <class _Range> __decltype(any<_Range>().end()) range_end(_Range &__all, int) { return __all.end(); }
template <class _Range> __decltype(begin(any<_Range>())) range_begin(_Range &__all, long) { return begin(__all); }
template <class _Range> __decltype(end(any<_Range>())) range_end(_Range &__all, long) { return end(__all); }

// Atomics

// Whether one instruction can update an object, and whether it can add a value of `_Operand`.
template <class _Type, class _Operand = _Type> struct atomic {
  enum {
    is_native = __is_scalar(_Type) && sizeof(_Type) <= 8 && __alignof__(_Type) >= sizeof(_Type),
    has_bits = is_native && __is_integral(_Type) && !__is_same(_Type, bool) && __is_integral(_Operand),
    has_sum = has_bits || (is_native && __is_floating_point(_Type) && sizeof(_Type) >= 4 &&
                           (__is_integral(_Operand) ||
                            (__is_floating_point(_Operand) && sizeof(_Operand) <= sizeof(_Type)))),
    has_order = has_bits && __is_same(_Type, _Operand)
  };
};

// Reductions

// `kind` is the `type` operand of the marker.
template <class _Type> struct reduced {
  enum {
    is_number = __is_arithmetic(_Type),
    kind = __is_floating_point(_Type)                         ? 4
           : __is_integral(_Type) && !__is_same(_Type, bool) ? (__is_signed(_Type) ? 2 : 3)
                                                             : __is_trivially_copyable(_Type)
  };
};

template <class _Type, bool = __is_floating_point(_Type), bool = __is_signed(_Type)> struct limits {
  static _Type largest() { return (_Type)-1; }
  static _Type least() { return 0; }
};

template <class _Type> struct limits<_Type, false, true> {
  static _Type largest() { return (((_Type)1 << (8 * sizeof(_Type) - 2)) - 1) * 2 + 1; }
  static _Type least() { return -largest() - 1; }
};

template <class _Type> struct limits<_Type, true, true> {
  static _Type largest() {
    return sizeof(_Type) == 4   ? (_Type)3.40282346638528859812e+38
           : sizeof(_Type) == 8 ? (_Type)1.79769313486231570815e+308
                                : (_Type)__builtin_inf();
  }
  static _Type least() { return -largest(); }
};

// The initial value of a class whose reduction may be declared for a base.
template <class _Type> struct widen {
  static _Type &&from(_Type &&__value) { return static_cast<_Type &&>(__value); }
  template <class _Base> static _Type from(const _Base &__base) {
    _Type __whole;
    static_cast<_Base &>(__whole) = __base;
    return __whole;
  }
};

}

// OpenMP's own reductions. A `declare reduction` adds overloads that are more exact.
template <class _Type> _Type __ferry_initial_Add(__ferry_reduction *, _Type *) { return _Type(); }
template <class _Type> _Type __ferry_initial_Subtract(__ferry_reduction *, _Type *) { return _Type(); }
template <class _Type> _Type __ferry_initial_Multiply(__ferry_reduction *, _Type *) { return _Type(1); }
template <class _Type> _Type __ferry_initial_BitAnd(__ferry_reduction *, _Type *) { return _Type(~0); }
template <class _Type> _Type __ferry_initial_BitOr(__ferry_reduction *, _Type *) { return _Type(); }
template <class _Type> _Type __ferry_initial_BitXor(__ferry_reduction *, _Type *) { return _Type(); }
template <class _Type> _Type __ferry_initial_And(__ferry_reduction *, _Type *) { return _Type(1); }
template <class _Type> _Type __ferry_initial_Or(__ferry_reduction *, _Type *) { return _Type(); }

template <class _Type> _Type __ferry_initial_Min(__ferry_reduction *, _Type *) {
  _Static_assert(__is_arithmetic(_Type), "a `min` reduction of this type needs a `declare reduction`");
  return ::__ferry::limits<_Type>::largest();
}

template <class _Type> _Type __ferry_initial_Max(__ferry_reduction *, _Type *) {
  _Static_assert(__is_arithmetic(_Type), "a `max` reduction of this type needs a `declare reduction`");
  return ::__ferry::limits<_Type>::least();
}

template <class _Type> void __ferry_combine_Add(__ferry_reduction *, _Type *__out, _Type *__in) { *__out += *__in; }
template <class _Type> void __ferry_combine_Subtract(__ferry_reduction *, _Type *__out, _Type *__in) { *__out += *__in; }
template <class _Type> void __ferry_combine_Multiply(__ferry_reduction *, _Type *__out, _Type *__in) { *__out *= *__in; }
template <class _Type> void __ferry_combine_BitAnd(__ferry_reduction *, _Type *__out, _Type *__in) { *__out &= *__in; }
template <class _Type> void __ferry_combine_BitOr(__ferry_reduction *, _Type *__out, _Type *__in) { *__out |= *__in; }
template <class _Type> void __ferry_combine_BitXor(__ferry_reduction *, _Type *__out, _Type *__in) { *__out ^= *__in; }
template <class _Type> void __ferry_combine_And(__ferry_reduction *, _Type *__out, _Type *__in) { *__out = *__in && *__out; }
template <class _Type> void __ferry_combine_Or(__ferry_reduction *, _Type *__out, _Type *__in) { *__out = *__in || *__out; }
template <class _Type> void __ferry_combine_Min(__ferry_reduction *, _Type *__out, _Type *__in) { *__out = *__in < *__out ? *__in : *__out; }
template <class _Type> void __ferry_combine_Max(__ferry_reduction *, _Type *__out, _Type *__in) { *__out = *__out < *__in ? *__in : *__out; }

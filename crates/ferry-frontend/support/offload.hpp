// What generated C++ needs to map lambdas.
namespace __ferry {

#if __has_feature(cxx_lambdas)
// No trait tells a closure type, but the way in which Clang prints one does.
constexpr bool names_lambda(const char *__text) {
  return *__text == '=' ? __text[2] == '(' && __text[3] == 'l' : names_lambda(__text + 1);
}
template <class _Type> constexpr bool prints_as_lambda() { return names_lambda(__PRETTY_FUNCTION__); }
template <class _Type> struct is_closure { enum { value = __is_class(_Type) && prints_as_lambda<_Type>() }; };
#else
template <class> struct is_closure { enum { value = 0 }; };
#endif

// Maps what a lambda captures. The import sees the type.
template <class _Class, class = int _Class::*>
static inline void map_captures(__ferry_maps *__maps, const char *__name, _Class *__object) {
  __ferry_map_captures(__maps, __name, __object, __object + 1);
}

static inline void map_captures(__ferry_maps *, const char *, __ferry_address) {}

}

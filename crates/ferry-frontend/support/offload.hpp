// Maps what a lambda captures, and says whether the object is one. The import sees the type.
namespace __ferry {

template <class _Class, class = int _Class::*>
static inline int map_captures(__ferry_maps *__maps, const char *__name, _Class *__object) {
  return __ferry_map_captures(__maps, __name, __object, __object + 1);
}

static inline int map_captures(__ferry_maps *, const char *, __ferry_address) { return 0; }

}

/* Objects of derived types. Final subroutines and defined assignments of components are not called
 * from here, so a type that has them stops the kernel. */

enum { INTEGER_CATEGORY, UNSIGNED_CATEGORY, REAL_CATEGORY, COMPLEX_CATEGORY, CHARACTER_CATEGORY, LOGICAL_CATEGORY };

#define FOR_EACH_COMPONENT(it, type)                                                               \
  for (const Component *it = (type)->components.base,                                              \
                       *end = it ? it + (type)->components.rest[1] : it;                           \
       it != end; it++)

static int64_t elements_in(const Component *it) {
  int64_t count = 1;
  for (int at = 0; at < it->rank; at++) count *= it->bounds.base[2 * at + 1].value - it->bounds.base[2 * at].value + 1;
  return count;
}

static size_t element_bytes(const Component *it) {
  if (it->derived.base) return it->derived.base->size;
  if (it->category == CHARACTER_CATEGORY) return it->kind * it->characters.value;
  return it->category == COMPLEX_CATEGORY ? 2 * it->kind : it->kind;
}

static int8_t type_code(const Component *it) {
  int size_class = __builtin_ctz(it->kind | 16);
  switch (it->derived.base ? -1 : it->category) {
  case INTEGER_CATEGORY: return INTEGER_1 + size_class;
  case REAL_CATEGORY: return it->kind == 4 ? REAL_4 : REAL_8;
  case COMPLEX_CATEGORY: return it->kind == 4 ? COMPLEX_4 : COMPLEX_8;
  case CHARACTER_CATEGORY: return CHARACTER;
  case LOGICAL_CATEGORY: return it->kind == 1 ? LOGICAL_1 : LOGICAL_2 + size_class - 1;
  default: return DERIVED;
  }
}

static void initialize_object(char *object, const Type *type) {
  if (type->needs_no_initializing) return;
  FOR_EACH_COMPONENT(it, type) {
    char *at = object + it->offset;
    if (it->genre != DATA_COMPONENT) {
      Descriptor *array = (Descriptor *)at;
      *array = (Descriptor){NULL, element_bytes(it), DESCRIPTOR_VERSION, it->rank, type_code(it),
                            it->genre == POINTER_COMPONENT ? POINTER : ALLOCATABLE, it->derived.base != NULL};
      memset(array->dimensions, 0, descriptor_bytes(array) - sizeof *array);
      if (it->derived.base) *type_slot(array) = it->derived.base;
    } else if (it->initial_value) {
      memcpy(at, it->initial_value, elements_in(it) * element_bytes(it));
    } else if (it->derived.base) {
      for (int64_t k = 0; k < elements_in(it); k++) initialize_object(at + k * element_bytes(it), it->derived.base);
    }
  }
}

static void destroy_object(char *object, const Type *type) {
  if (!type->needs_no_finalizing) __ferry_stop("a device can't call a final subroutine", "", 0);
  if (type->needs_no_destroying) return;
  FOR_EACH_COMPONENT(it, type) {
    char *at = object + it->offset;
    if (it->genre == ALLOCATABLE_COMPONENT) {
      deallocate((Descriptor *)at);
    } else if (it->genre == DATA_COMPONENT && it->derived.base) {
      for (int64_t k = 0; k < elements_in(it); k++) destroy_object(at + k * element_bytes(it), it->derived.base);
    }
  }
}

/* Gives an object whose bytes are another's its own allocatable components. */
static void clone_components(char *object, const Type *type, bool with_values) {
  if (type->needs_no_destroying) return;
  FOR_EACH_COMPONENT(it, type) {
    char *at = object + it->offset;
    Descriptor *array = (Descriptor *)at;
    if (it->genre == ALLOCATABLE_COMPONENT && array->base) {
      const char *old = array->base;
      const Type *inner = type_of(array);
      allocate_or_stop(array, "", 0);
      if (with_values || inner) memcpy(array->base, old, count_of(array) * array->length);
      for (int64_t k = 0; inner && k < count_of(array); k++) clone_components(element_of(array, k), inner, with_values);
    } else if (it->genre == DATA_COMPONENT && it->derived.base) {
      for (int64_t k = 0; k < elements_in(it); k++) clone_components(at + k * element_bytes(it), it->derived.base, with_values);
    }
  }
}

void _FortranAInitialize(const Descriptor *it, const char *, int) { initialize_all(it); }

void _FortranADestroy(const Descriptor *it) { destroy_all(it); }

void _FortranADestroyWithoutFinalization(const Descriptor *it) { destroy_all(it); }

/* For a `private` copy: its components are allocated as the original's are. */
void _FortranAInitializeClone(const Descriptor *copy, const Descriptor *original, const char *, int) {
  const Type *type = type_of(original);
  for (int64_t k = 0; type && k < count_of(copy); k++) {
    char *object = element_of(copy, k);
    FOR_EACH_COMPONENT(it, type) {
      const char *source = element_of(original, k) + it->offset;
      if (it->genre == ALLOCATABLE_COMPONENT) {
        memcpy(object + it->offset, source, descriptor_bytes((const Descriptor *)source));
      } else if (it->genre == DATA_COMPONENT && it->derived.base && !it->derived.base->needs_no_destroying) {
        memcpy(object + it->offset, source, elements_in(it) * element_bytes(it));
      }
    }
    clone_components(object, type, false);
  }
}

/* A type's parent is its first component. */
bool _FortranAClassIs(const Descriptor *it, const Type *wanted) {
  const Type *type = type_of(it);
  while (type && type != wanted) type = type->has_parent ? type->components.base->derived.base : NULL;
  return type != NULL;
}

bool _FortranASameTypeAs(const Descriptor *one, const Descriptor *other) {
  return one->type == other->type && type_of(one) == type_of(other);
}

/* `allocate`, `deallocate`, and questions about descriptors. */

/* The values of `stat=`. */
enum { NOT_ALLOCATED = 11, ALREADY_ALLOCATED = 12, OUT_OF_MEMORY = 19 };

static void initialize_all(const Descriptor *it) {
  const Type *type = type_of(it);
  for (int64_t k = 0; type && k < count_of(it); k++) initialize_object(element_of(it, k), type);
}

static void destroy_all(const Descriptor *it) {
  const Type *type = it->base ? type_of(it) : NULL;
  for (int64_t k = 0; type && k < count_of(it); k++) destroy_object(element_of(it, k), type);
}

static void deallocate(Descriptor *it) {
  destroy_all(it);
  free(it->base);
  it->base = NULL;
}

static int fail(int status, bool has_stat, const char *message, const char *file, int line) {
  if (!has_stat) __ferry_stop(message, file, line);
  return status;
}

void _FortranAAllocatableSetBounds(Descriptor *it, int at, int64_t lower, int64_t upper) {
  if (it->base && it->attribute == ALLOCATABLE) return;
  it->dimensions[at] = upper < lower ? (Dimension){1, 0, 0} : (Dimension){lower, upper - lower + 1, 0};
}

void _FortranAPointerSetBounds(Descriptor *it, int at, int64_t lower, int64_t upper) {
  _FortranAAllocatableSetBounds(it, at, lower, upper);
}

int _FortranAPointerAllocate(Descriptor *it, bool has_stat, const Descriptor *, const char *file, int line, void *) {
  if (!allocate(it)) return fail(OUT_OF_MEMORY, has_stat, "the device's heap is full", file, line);
  initialize_all(it);
  return 0;
}

int _FortranAAllocatableAllocate(Descriptor *it, void *, bool has_stat, const Descriptor *message, const char *file, int line, void *) {
  if (it->base) return fail(ALREADY_ALLOCATED, has_stat, "it is already allocated", file, line);
  return _FortranAPointerAllocate(it, has_stat, message, file, line, NULL);
}

int _FortranAAllocatableDeallocate(Descriptor *it, bool has_stat, const Descriptor *, const char *file, int line) {
  if (!it->base) return fail(NOT_ALLOCATED, has_stat, "it is not allocated", file, line);
  deallocate(it);
  return 0;
}

int _FortranAPointerDeallocate(Descriptor *it, bool has_stat, const Descriptor *message, const char *file, int line) {
  return _FortranAAllocatableDeallocate(it, has_stat, message, file, line);
}

bool _FortranAIsContiguousUpTo(const Descriptor *it, int dimensions) {
  int64_t stride = it->length;
  bool has_gaps = false;
  for (int at = 0; at < it->rank && at < dimensions; at++) {
    has_gaps |= it->dimensions[at].extent != 1 && it->dimensions[at].stride != stride;
    stride *= it->dimensions[at].extent;
  }
  return !has_gaps || stride == 0;
}

bool _FortranAIsContiguous(const Descriptor *it) { return _FortranAIsContiguousUpTo(it, it->rank); }

int64_t _FortranASize(const Descriptor *it, const char *, int) { return count_of(it); }

int64_t _FortranASizeDim(const Descriptor *it, int dimension, const char *, int) {
  return it->dimensions[dimension - 1].extent;
}

int64_t _FortranALboundDim(const Descriptor *it, int dimension, const char *, int) {
  return it->dimensions[dimension - 1].extent > 0 ? it->dimensions[dimension - 1].lower : 1;
}

bool _FortranAPointerIsAssociatedWith(const Descriptor *pointer, const Descriptor *target) {
  if (!target) return pointer->base != NULL;
  bool is_same = pointer->base && pointer->base == target->base && pointer->length == target->length &&
                 pointer->length && pointer->rank == target->rank;
  for (int at = 0; is_same && at < pointer->rank; at++) {
    Dimension one = pointer->dimensions[at], other = target->dimensions[at];
    is_same = one.extent == other.extent && one.extent > 0 && (one.extent == 1 || one.stride == other.stride);
  }
  return is_same;
}

void _FortranAPointerAssociate(Descriptor *pointer, const Descriptor *target) {
  uint8_t has_addendum = pointer->has_addendum;
  memcpy(pointer, target, sizeof *target + target->rank * sizeof(Dimension));
  pointer->attribute = POINTER;
  pointer->has_addendum = has_addendum;
  if (has_addendum & 1) *type_slot(pointer) = target->has_addendum & 1 ? *type_slot(target) : NULL;
}

void _FortranAPointerAssociateScalar(Descriptor *pointer, void *target) { pointer->base = target; }

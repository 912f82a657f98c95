/* The temporaries of a `forall`, or of an assignment with a vector subscript, whose sides overlap. */

typedef struct {
  Descriptor **items;
  uint64_t count;
  const char *file;
  int line;
  bool owns_values;
} Stack;

static void *checked(void *block, const Stack *stack) {
  if (!block) __ferry_stop("the device's heap is full", stack->file, stack->line);
  return block;
}

static Stack *create_stack(Stack empty) { return memcpy(checked(malloc(sizeof empty), &empty), &empty, sizeof empty); }

Stack *_FortranACreateDescriptorStack(const char *file, int line) {
  return create_stack((Stack){NULL, 0, file, line, false});
}

Stack *_FortranACreateValueStack(const char *file, int line) { return create_stack((Stack){NULL, 0, file, line, true}); }

void _FortranAPushDescriptor(Stack *it, const Descriptor *item) {
  /* The room doubles whenever the count is a power of two. */
  if ((it->count & (it->count - 1)) == 0) {
    Descriptor **old = it->items;
    it->items = checked(malloc((2 * it->count + 1) * sizeof *old), it);
    if (old) memcpy(it->items, old, it->count * sizeof *old);
    free(old);
  }
  Descriptor *copy = it->items[it->count++] = checked(malloc(descriptor_bytes(item)), it);
  memcpy(copy, item, descriptor_bytes(item));
  const Type *type = type_of(item);
  if (it->owns_values) _FortranACopyInAssign(copy, item, it->file, it->line);
  for (int64_t k = 0; it->owns_values && type && k < count_of(copy); k++) clone_components(element_of(copy, k), type, true);
}

void _FortranAPushValue(Stack *it, const Descriptor *value) { _FortranAPushDescriptor(it, value); }

void _FortranADescriptorAt(const Stack *it, uint64_t index, Descriptor *result) {
  memcpy(result, it->items[index], descriptor_bytes(it->items[index]));
}

void _FortranAValueAt(const Stack *it, uint64_t index, Descriptor *result) { _FortranADescriptorAt(it, index, result); }

void _FortranADestroyDescriptorStack(Stack *it) {
  for (uint64_t index = 0; index < it->count; index++) {
    if (it->owns_values) deallocate(it->items[index]);
    free(it->items[index]);
  }
  free(it->items);
  free(it);
}

void _FortranADestroyValueStack(Stack *it) { _FortranADestroyDescriptorStack(it); }

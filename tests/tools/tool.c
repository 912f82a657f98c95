// An OMPT tool that prints the events of devices, and checks that it gets back the data that it stored.
// With -DPLAIN it registers the callbacks of OpenMP 5.0, which have no `_emi`.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <omp-tools.h>
#include <stdio.h>
#include <stdlib.h>

#define REQUIRE(condition) ((condition) ? (void)0 : (printf("line %d of the tool fails\n", __LINE__), fflush(0), abort()))

enum { INITIAL = 1001, IMPLICIT, EXPLICIT, TEAM, CONSTRUCT, OPERATION };
static ompt_get_task_info_t task_info;

static const char *construct_name(ompt_target_t kind) {
  static const char *names[] = {"", "target", "enter data", "exit data", "update"};
  return names[kind % 8];
}

static void print_operation(ompt_target_data_op_t kind, void *from, int source, void *to, int destination, size_t bytes) {
  REQUIRE(kind == ompt_target_data_alloc || from);
  switch (kind) {
  case ompt_target_data_alloc: printf("  allocate %zu on %d\n", bytes, destination); break;
  case ompt_target_data_transfer_to_device: REQUIRE(to), printf("  copy %zu to %d\n", bytes, destination); break;
  case ompt_target_data_transfer_from_device: REQUIRE(to), printf("  copy %zu from %d\n", bytes, source); break;
  case ompt_target_data_delete: printf("  delete on %d\n", source); break;
  case ompt_target_data_associate: printf("  associate %zu on %d\n", bytes, destination); break;
  default: printf("  disassociate on %d\n", destination);
  }
}

static void print_construct(ompt_target_t kind, ompt_scope_endpoint_t point, int device, ompt_data_t *task, const void *code) {
  Dl_info caller;
  REQUIRE((task->value == INITIAL || kind < ompt_target_nowait) && dladdr(code, &caller));
  printf("%s %s on %d\n", point == ompt_scope_begin ? "begin" : "end", construct_name(kind), device);
  if (getenv("CALLERS")) fprintf(stderr, "%#lx\n", (unsigned long)((char *)code - (char *)caller.dli_fbase - 1));
}

#ifdef PLAIN
static void target(ompt_target_t kind, ompt_scope_endpoint_t point, int device, ompt_data_t *task, ompt_id_t id, const void *code) {
  print_construct(kind, point, device, task, code);
}

static void data_op(ompt_id_t target, ompt_id_t id, ompt_target_data_op_t kind, void *from, int source, void *to, int destination,
                    size_t bytes) {
  REQUIRE(id && id != target);
  print_operation(kind, from, source, to, destination, bytes);
}

static void submit(ompt_id_t target, ompt_id_t id, unsigned teams) {
  REQUIRE(id && id != target);
  printf("  submit %u teams\n", teams);
}
#else
static void target(ompt_target_t kind, ompt_scope_endpoint_t point, int device, ompt_data_t *task, ompt_data_t *target_task,
                   ompt_data_t *data, const void *code) {
  REQUIRE(kind < ompt_target_nowait || target_task->value == EXPLICIT);
  REQUIRE(data->value == (point == ompt_scope_begin ? 0 : CONSTRUCT));
  data->value = CONSTRUCT;
  print_construct(kind, point, device, task, code);
}

static void data_op(ompt_scope_endpoint_t point, ompt_data_t *target_task, ompt_data_t *data, ompt_id_t *id,
                    ompt_target_data_op_t kind, void *from, int source, void *to, int destination, size_t bytes) {
  if (point == ompt_scope_begin) {
    *id = OPERATION;
    return;
  }
  REQUIRE(*id == OPERATION && (kind != ompt_target_data_alloc || to));
  print_operation(kind, from, source, to, destination, bytes);
}

static void submit(ompt_scope_endpoint_t point, ompt_data_t *data, ompt_id_t *id, unsigned teams) {
  REQUIRE(data->value == CONSTRUCT && (point == ompt_scope_begin || *id == OPERATION));
  *id = OPERATION;
  if (point == ompt_scope_end) printf("  submit %u teams\n", teams);
}
#endif

static void device_initialize(int device, const char *type) { REQUIRE(*type), printf("initialise %d\n", device); }
static void device_load(int device) { printf("load on %d\n", device); }
static void device_finalize(int device) { printf("finalise %d\n", device); }

static void parallel_begin(ompt_data_t *task, const ompt_frame_t *frame, ompt_data_t *team) {
  REQUIRE(task->value >= INITIAL && task->value <= EXPLICIT && !team->value);
  team->value = TEAM;
}

static void implicit_task(ompt_scope_endpoint_t point, ompt_data_t *team, ompt_data_t *task, unsigned size, unsigned number, int flags) {
  if (point != ompt_scope_begin) return;
  REQUIRE(flags & ompt_task_initial || team->value == TEAM);
  task->value = flags & ompt_task_initial ? INITIAL : IMPLICIT;
}

static void task_create(ompt_data_t *parent, const ompt_frame_t *frame, ompt_data_t *task, int flags) {
  ompt_data_t *current;
  REQUIRE(task_info(0, 0, &current, 0, 0, 0) && current->value == parent->value);
  REQUIRE(parent->value >= INITIAL && parent->value <= EXPLICIT && !task->value);
  if (flags & ompt_task_explicit) task->value = EXPLICIT;
}

static void work(ompt_work_t kind, ompt_scope_endpoint_t point, ompt_data_t *team) { REQUIRE(team->value == TEAM); }

static int initialise(ompt_function_lookup_t look_up, int host, ompt_data_t *data) {
  ompt_set_callback_t set = (ompt_set_callback_t)look_up("ompt_set_callback");
  task_info = (ompt_get_task_info_t)look_up("ompt_get_task_info");
#define SET(event, callback) REQUIRE(set(ompt_callback_##event, (ompt_callback_t)callback) == ompt_set_always)
#ifdef PLAIN
  SET(target, target), SET(target_data_op, data_op), SET(target_submit, submit);
#else
  SET(target_emi, target), SET(target_data_op_emi, data_op), SET(target_submit_emi, submit);
#endif
  SET(device_initialize, device_initialize), SET(device_finalize, device_finalize);
  SET(device_load, device_load);
  SET(parallel_begin, parallel_begin), SET(implicit_task, implicit_task), SET(task_create, task_create), SET(work, work);
  return 1;
}

static void finalise(ompt_data_t *data) { puts("the tool ends"); }

ompt_start_tool_result_t *ompt_start_tool(unsigned version, const char *runtime) {
  static ompt_start_tool_result_t tool = {initialise, finalise, {0}};
  return &tool;
}

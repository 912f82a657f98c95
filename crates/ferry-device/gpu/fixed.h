/* Settings that have one value on a device. */

void omp_set_dynamic(int) {}
int omp_get_dynamic(void) { return 0; }
void omp_set_nested(int) {}
int omp_get_nested(void) { return 0; }
void omp_set_max_active_levels(int) {}
int omp_get_max_active_levels(void) { return 1; }
int omp_get_supported_active_levels(void) { return 1; }
void omp_set_default_device(int) {}
void omp_set_num_teams(int) {}
void omp_set_teams_thread_limit(int) {}
int omp_get_cancellation(void) { return 0; }
int omp_get_max_task_priority(void) { return 0; }
int omp_in_final(void) { return 0; }
int omp_in_explicit_task(void) { return 0; }
int omp_get_proc_bind(void) { return 0; }
int omp_get_num_places(void) { return 0; }
int omp_get_place_num(void) { return -1; }
void omp_fulfill_event(uintptr_t) {}
void omp_set_schedule(int, int) {}

void omp_get_schedule(int *kind, int *chunk) {
  *kind = 1;
  *chunk = 1;
}

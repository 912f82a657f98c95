// The kernel finds its data through a device address, which keeps nothing mapped.
// OUTPUT: is freed while a kernel may still use it
#include <omp.h>
#include <unistd.h>

int main(void) {
  int device = omp_get_default_device(), sum = 0;
  int *scratch = omp_target_alloc(8 * sizeof(int), device);
#pragma omp target is_device_ptr(scratch) map(tofrom: sum) nowait
  for (int i = 0; i < 8; i++) sum += scratch[i] = i; // BUG: race
#if FIXED
#pragma omp taskwait
#else
  while (!*(volatile int *)&sum) usleep(1000);
#endif
  omp_target_free(scratch, device);
#pragma omp taskwait
  return sum != 28;
}

// OUTPUT: error[use-after-free]: a release of a device allocation, which has been freed
// EXIT: 66
#include <omp.h>

int main(void) {
  int device = omp_get_default_device(), out = 0;
  int *p = omp_target_alloc(sizeof(int), device);
#pragma omp target is_device_ptr(p) map(from: out)
  out = *p = 1;
  omp_target_free(p, device);
#if !FIXED
  omp_target_free(p, device);
#endif
  return out != 1;
}

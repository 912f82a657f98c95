// A large frame that is aligned to a page is probed correctly.
#include <omp.h>
#include <stdint.h>

int main(void) {
  uintptr_t misalignment = 0;
#pragma omp target teams num_teams(4) map(misalignment)
  {
    _Alignas(4096) char big[70000];
#pragma omp parallel num_threads(2)
    {
      big[omp_get_thread_num()] = 1;
      volatile uintptr_t address = (uintptr_t)big;
#pragma omp atomic
      misalignment |= address % 4096;
    }
  }
  return misalignment != 0;
}

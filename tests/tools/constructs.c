// Each kind of event that a device has. With an argument, only the last of three kernels races instead.
#include <omp.h>

static int a[100], b[50];

static void race(void) {
#pragma omp parallel num_threads(2)
#pragma omp single
#pragma omp task
  b[0] = 1;
#pragma omp target data map(a)
  {
#pragma omp target nowait depend(out : a)
    a[0] = 1;
#pragma omp target nowait depend(inout : a)
    a[0] = 2;
#pragma omp target nowait
    a[0] = 3;
#pragma omp taskwait
  }
}

int main(int count, char **words) {
  if (count > 1) return race(), 0;
#pragma omp target teams distribute num_teams(4) map(a)
  for (int i = 0; i < 100; i++) a[i] = i;
#pragma omp target enter data map(to : a)
#pragma omp target data map(from : b)
  {
#pragma omp target
    for (int i = 0; i < 50; i++) b[i] = a[7];
#pragma omp target update from(a[0 : 10])
  }
#pragma omp target nowait
  a[1] = 5;
#pragma omp taskwait
#pragma omp target exit data map(from : a)
#pragma omp target if (0)
  a[2] = 6;

  int host = omp_get_initial_device(), *p = omp_target_alloc(sizeof b, 0);
  omp_target_memcpy(p, b, sizeof b, 0, 0, 0, host);
  omp_target_memcpy(p, p, 8, 8, 0, 0, 0);
  omp_target_associate_ptr(b, p, sizeof b, 0, 0);
  omp_target_disassociate_ptr(b, 0);
  omp_target_free(p, 0);
  return a[1] != 5 || b[0] != 7;
}

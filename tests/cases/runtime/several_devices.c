// Each device has its own memory and variables, and the routines copy between any two.
// DEVICES: cpu sim
// ENV: FERRY_NUM_DEVICES=3
// ENV: FERRY_DEVICE_BY_RANK=1
// ENV: OMPI_COMM_WORLD_LOCAL_RANK=5
#include <omp.h>
#include <stdio.h>

static int bad;
#define CHECK(test) \
  if (!(test)) bad = printf("line %d: %s\n", __LINE__, #test)

int visits = 10;
#pragma omp declare target enter(visits)

static void numbers_and_variables(void) {
  for (int d = 0; d < 3; d++) {
    int number = -1, seen = 0;
#pragma omp target device(d) map(from: number, seen)
    {
      number = omp_get_device_num();
      seen = visits += d;
    }
    CHECK(number == d && seen == 10 + d && visits == 10);
  }
}

static void copies(int host) {
  int cube[3][4][5], back[2][2][3] = {{{0}}}, flat[60];
  for (int i = 0; i < 60; i++) cube[i / 20][i / 5 % 4][i % 5] = i;
  int *a = omp_target_alloc(sizeof cube, 0), *b = omp_target_alloc(sizeof cube, 1);
  CHECK(omp_target_memcpy(a, cube, sizeof cube, 0, 0, 0, host) == 0);
  CHECK(omp_target_memset(b, 0xff, sizeof cube, 1) == b);

  size_t volume[] = {2, 2, 3}, zero[] = {0, 0, 0}, corner[] = {1, 2, 2}, whole[] = {3, 4, 5};
  CHECK(omp_target_memcpy_rect(b, a, 4, 3, volume, zero, corner, whole, whole, 1, 0) == 0);
  CHECK(omp_target_memcpy_rect(b, a, 4, 3, whole, zero, corner, whole, whole, 1, 0) != 0);
  CHECK(omp_target_memcpy_rect(0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 0) >= 3);

  omp_depend_t after;
#pragma omp depobj(after) depend(inout: flat)
#pragma omp parallel num_threads(2)
#pragma omp single
  {
    omp_target_memcpy_rect_async(back, b, 4, 3, volume, zero, zero, volume, whole, host, 1, 0, 0);
    omp_target_memcpy_async(flat, b, sizeof flat, 0, 0, host, 1, 1, &after);
#pragma omp task depend(in: flat)
    CHECK(flat[0] == 32 && flat[3] == -1);
  }
#pragma omp depobj(after) destroy
  CHECK(back[0][0][0] == 32 && back[1][1][2] == 59);

  CHECK(omp_target_memcpy(a, a, 59 * 4, 4, 0, 0, 0) == 0);
  CHECK(omp_target_memcpy(flat, a, sizeof flat, 0, 0, host, 0) == 0 && flat[59] == 58);
  CHECK(omp_target_memcpy(a, flat, 4, 0, 0, 17, host) != 0);
  CHECK(omp_target_alloc((size_t)-1, 0) == NULL && omp_target_alloc(8, 17) == NULL);
  CHECK(omp_target_is_accessible(flat, 4, host) && !omp_target_is_accessible(flat, 4, 0));
  omp_target_free(a, 0);
  omp_target_free(b, 1);
}

int main(void) {
  CHECK(omp_get_num_devices() == 3 && omp_get_default_device() == 5 % 3);
  numbers_and_variables();
  copies(omp_get_initial_device());
  return bad != 0;
}

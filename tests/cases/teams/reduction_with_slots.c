// The last team combines the others' results, in a kernel whose teams also claim slots.
#include <assert.h>

int main(int argc, char **argv) {
  (void)argv;
  double sum = 0;
#pragma omp target teams num_teams(5) reduction(+: sum)
  {
    double parts[argc + 3];
#pragma omp parallel for num_threads(4)
    for (int i = 0; i < 4; i++) parts[i] = i;
    sum += parts[3];
  }
  assert(sum == 15);
}

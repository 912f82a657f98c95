// A function that is one instruction when called by name still has an address.
// FLAGS: -O0
// FLAGS: -O2
#include <assert.h>
#include <math.h>

int main(void) {
  double results[3];
#pragma omp target teams distribute parallel for map(from: results)
  for (int i = 0; i < 3; i++) {
    double (*volatile functions[])(double) = {sqrt, floor, exp2};
    results[i] = functions[i](i == 2 ? 3 : 6.25) + sqrt(i * i);
  }
  assert(results[0] == 2.5 && results[1] == 7 && fabs(results[2] - 10) < 1e-14);
}

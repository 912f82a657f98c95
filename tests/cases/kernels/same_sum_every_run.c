// A floating-point reduction combines its teams in a fixed order, with no atomic sum.
// PTX-NOT: atom.global.add.f32
// PTX-NOT: atom.add.f32
#include <assert.h>

static float sum(int n) {
  float total = 0;
#pragma omp target teams distribute parallel for reduction(+: total)
  for (int i = 1; i <= n; i++) total += 1.0f / i;
  return total;
}

int main(void) {
  const float first = sum(20000);
  assert(first > 10.48f && first < 10.481f);
  for (int run = 0; run < 4; run++) assert(sum(20000) == first);
}

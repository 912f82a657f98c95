// With `-O0 -g`, the PTX describes variables under their names, and says which memory each is in.
// FLAGS: -O0 -g @ sim cuda
// PTX: .target sm_70, debug
// PTX: .debug_info
#include <assert.h>

int main(void) {
  int mapped[4][8] = {0}, scale = 3;
#pragma omp target teams distribute firstprivate(scale)
  for (int row = 0; row < 4; row++) {
    int team_array[8];
#pragma omp parallel for
    for (int i = 0; i < 8; i++) {
      int own = scale * i;
      team_array[i] = own + row;
    }
    for (int i = 0; i < 8; i++) mapped[row][i] = team_array[7 - i];
  }
  assert(mapped[2][1] == 20);
}

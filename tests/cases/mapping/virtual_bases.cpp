// A derived class puts a virtual base beyond the size of the class that a construct knows.
#include "check.h"

struct Material {
  double density = 2;
};

struct Cells : virtual Material {
  double mass[4] = {1, 2, 3, 4};
  void weigh() {
#pragma omp target teams distribute parallel for
    for (int i = 0; i < 4; i++) mass[i] *= density;
  }
};

struct Mesh : Cells {
  double edges[32] = {7};
};

static void reset(Cells &cells) {
#pragma omp target map(cells)
  cells.density = cells.mass[0];
  auto halve = [&] { cells.density /= 4; };
#pragma omp target
  halve();
}

int main() {
  Mesh mesh;
  mesh.weigh();
  reset(mesh);
  CHECK(mesh.mass[3] == 8 && mesh.density == 0.5 && mesh.edges[0] == 7 && !PRESENT(&mesh));
  return failures;
}

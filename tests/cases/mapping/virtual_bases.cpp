// A derived class puts a virtual base beyond the size of the class that a construct knows.
#include "check.h"
#include <cstdlib>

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

  double seen = 0;
#pragma omp target enter data map(alloc: cells)
#pragma omp target update to(cells)
#pragma omp target map(from: seen)
  seen = cells.density;
#pragma omp target exit data map(release: cells)
  CHECK(seen == cells.density);

  Cells *raw = static_cast<Cells *>(calloc(1, sizeof(Cells)));
#pragma omp target data map(alloc: *raw)
  CHECK(PRESENT(raw));
  free(raw);
}

int main() {
  Mesh mesh;
  mesh.weigh();
  reset(mesh);
  CHECK(mesh.mass[3] == 8 && mesh.density == 0.5 && mesh.edges[0] == 7 && !PRESENT(&mesh));
  return failures;
}

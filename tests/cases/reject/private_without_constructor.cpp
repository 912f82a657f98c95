// Only Clang sees that the copy cannot be made, and its message must not show generated code.
struct Grid {
  explicit Grid(int size) : size(size) {}
  int size;
};

int main() {
  Grid grid(4);
#pragma omp parallel private(grid) // ERROR: no matching constructor for initialization of 'Grid'
  grid.size = 0;
}

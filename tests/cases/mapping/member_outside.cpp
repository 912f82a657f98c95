// A mapping of some members can't grow to hold another that a kernel uses.
// EXIT: 1
// OUTPUT: `value` (8 bytes) is not mapped, but `scale` (8 bytes) of the same object is
struct Field {
  double scale = 2, offset = 1, value = 0;
  void run() {
#pragma omp target data map(to: scale)
#pragma omp target
    value = scale + offset;
  }
};

int main() { Field().run(); }

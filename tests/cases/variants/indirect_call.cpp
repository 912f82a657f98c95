// Only a direct call takes a variant, even if Clang knows what a pointer points to.
// FLAGS: -O0
int on_device(int) { return 2; }
#pragma omp declare variant(on_device) match(device = {kind(nohost)})
int base(int) { return 1; }

constexpr auto global = base;

int main() {
  int indirect, direct;
#pragma omp target map(from : indirect, direct)
  {
    int (*const local)(int) = base;
    int (&named)(int) = base;
    indirect = local(0) + (*local)(0) + global(0) + named(0);
    direct = (base)(0);
  }
  return indirect != 4 || direct != 2;
}

// A GPU's variant holds inline PTX and builtins, and takes a struct as any other function does.
// FLAGS: -O0
// FLAGS: -O2
// PTX: mad.lo.s32
#include "check.h"

struct pair { float x, y; };

static int fused(int a, int b, int c) { return a * b + c; }
static double total(struct pair p, long scale) { return (p.x + p.y) * scale; }
static int lanes(void) { return 1; }

#pragma omp begin declare variant match(device={arch(nvptx, nvptx64)}, implementation={extension(match_any)})
static int fused(int a, int b, int c) {
  __asm__("{ .reg .s32 t; mad.lo.s32 t, %1, %2, %0; mov.b32 %0, t; }" : "+r"(c) : "r"(a), "r"(b));
  return c;
}
static float add(float x, float y) {
  float sum;
  __asm__ volatile("add.f32 %0, %1, %2;" : "=f"(sum) : "f"(x), "f"(y) : "memory");
  return sum;
}
static double total(struct pair p, long scale) {
  double wide;
  __asm__("cvt.rn.f64.s64 %0, %1;" : "=d"(wide) : "l"(scale));
  return add(p.x, p.y) * wide;
}
static int lanes(void) { return __nvvm_read_ptx_sreg_warpsize(); }
#pragma omp end declare variant

int main(void) {
  int product = 0, width = 0, is_gpu = 0;
  double sum = 0;
#pragma omp metadirective when(target_device={kind(gpu)}: target map(is_gpu))
  is_gpu = !omp_is_initial_device();
#pragma omp target map(product, sum, width)
  {
    product = fused(3, 4, 5);
    sum = total((struct pair){1.5f, 2.5f}, 1L << 40);
    width = lanes();
  }
  CHECK(product == 17 && sum == 0x1p42 && width == (is_gpu ? 32 : 1));
  CHECK(fused(1, 2, 3) == 5 && lanes() == 1);
  return failures;
}

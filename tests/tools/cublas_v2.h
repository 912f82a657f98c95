// Stands for the part of cuBLAS that the example uses. Like it, it launches on the stream and doesn't wait.
#include <cuda.h>
#include <stdlib.h>

typedef struct {
  CUfunction axpy;
  CUstream stream;
} *cublasHandle_t;

static int cublasCreate(cublasHandle_t *handle) {
  const char *ptx = ".version 7.0\n.target sm_70\n.address_size 64\n"
                    ".visible .entry axpy(.param .f64 a, .param .u64 x, .param .u64 y) {\n"
                    "  .reg .b32 %i; .reg .b64 %x, %y; .reg .f64 %a, %u, %v;\n"
                    "  ld.param.f64 %a, [a]; ld.param.u64 %x, [x]; ld.param.u64 %y, [y];\n"
                    "  mov.u32 %i, %ctaid.x; mad.wide.u32 %x, %i, 8, %x; mad.wide.u32 %y, %i, 8, %y;\n"
                    "  ld.f64 %u, [%x]; ld.f64 %v, [%y]; fma.rn.f64 %v, %a, %u, %v; st.f64 [%y], %v;\n"
                    "  ret;\n}\n";
  CUmodule module;
  *handle = calloc(1, sizeof **handle);
  return cuModuleLoadDataEx(&module, ptx, 0, 0, 0) || cuModuleGetFunction(&(*handle)->axpy, module, "axpy");
}

static int cublasSetStream(cublasHandle_t handle, CUstream stream) { return !(handle->stream = stream); }
static void cublasDestroy(cublasHandle_t handle) { free(handle); }

static int cublasDaxpy(cublasHandle_t handle, int n, const double *a, const double *x, int x_step, double *y, int y_step) {
  void *arguments[] = {(void *)a, &x, &y};
  return x_step != 1 || y_step != 1 || cuLaunchKernel(handle->axpy, n, 1, 1, 1, 1, 1, 0, handle->stream, arguments, 0);
}

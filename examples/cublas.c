// OpenMP kernels and cuBLAS work on the same arrays, which stay on the GPU throughout.
//
//   ferry-cc -O2 cublas.c -I$CUDA_HOME/include -L$CUDA_HOME/lib64 -lcublas -lcuda
#include <cublas_v2.h>
#include <cuda.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

struct vectors {
  double *x, *y;
};

int main(void) {
  // The interop object has the device's CUDA context and, with `targetsync`, a stream of its own.
  omp_interop_t gpu = omp_interop_none;
#pragma omp interop init(targetsync : gpu)
  CUcontext context = omp_get_interop_ptr(gpu, omp_ipr_device_context, NULL);
  CUstream stream = omp_get_interop_ptr(gpu, omp_ipr_targetsync, NULL);
  cublasHandle_t blas;
  if (!context || cuCtxSetCurrent(context) || cublasCreate(&blas) || cublasSetStream(blas, stream)) {
    fprintf(stderr, "this program needs a `cuda` device\n");
    return 1;
  }

  const int n = 1000;
  const double factor = 2;
  struct vectors v = {malloc(n * sizeof(double)), malloc(n * sizeof(double))};
  double sum = 0;
  int status;
#pragma omp target data map(to : v) map(alloc : v.x[0 : n], v.y[0 : n])
  {
#pragma omp target teams distribute parallel for
    for (int i = 0; i < n; i++) v.x[i] = i, v.y[i] = 1;

    // The kernel has ended. In here the two members are device addresses.
#pragma omp target data use_device_ptr(v.x, v.y)
    status = cublasDaxpy(blas, n, &factor, v.x, 1, v.y, 1);

    // cuBLAS has only queued its work. This waits for the stream.
#pragma omp interop use(gpu)

#pragma omp target teams distribute parallel for reduction(+ : sum)
    for (int i = 0; i < n; i++) sum += v.y[i];
  }
  printf("sum %.0f\n", sum);

  cublasDestroy(blas);
#pragma omp interop destroy(gpu)
  free(v.x), free(v.y);
  return status;
}

// As much of the CUDA runtime as the benchmarks call, on top of the driver API, so that the CUDA
// versions can run on the test driver. Kernels come from the PTX file that BENCH_PTX names.
// Errors keep the driver's numbers.
#include <cstdlib>
#include <fstream>
#include <map>
#include <sstream>

#include <cuda.h>
#include <cuda_runtime_api.h>

namespace {

struct Configuration {
  dim3 grid, block;
  size_t shared_bytes;
  void *stream;
};

Configuration pending;
CUmodule module;
CUresult last_error;

std::map<const void *, CUfunction> &kernels() {
  static std::map<const void *, CUfunction> by_stub;
  return by_stub;
}

cudaError_t note(CUresult result) {
  if (result != CUDA_SUCCESS) last_error = result;
  return static_cast<cudaError_t>(result);
}

CUdeviceptr on_device(const void *pointer) { return reinterpret_cast<CUdeviceptr>(pointer); }

} // namespace

extern "C" {

void **__cudaRegisterFatBinary(void *) {
  const char *file = std::getenv("BENCH_PTX");
  std::ostringstream ptx;
  ptx << std::ifstream(file ? file : "").rdbuf();
  CUcontext context = nullptr;
  note(cuInit(0));
  note(cuDevicePrimaryCtxRetain(&context, 0));
  note(cuCtxSetCurrent(context));
  note(cuModuleLoadData(&module, ptx.str().c_str()));
  return nullptr;
}

void __cudaRegisterFatBinaryEnd(void **) {}

void __cudaUnregisterFatBinary(void **) {}

void __cudaRegisterFunction(void **, const char *stub, char *, const char *name, int, uint3 *, uint3 *, dim3 *,
                            dim3 *, int *) {
  note(cuModuleGetFunction(&kernels()[stub], module, name));
}

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes, void *stream) {
  pending = {grid, block, shared_bytes, stream};
  return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared_bytes, void **stream) {
  *grid = pending.grid;
  *block = pending.block;
  *shared_bytes = pending.shared_bytes;
  *stream = pending.stream;
  return cudaSuccess;
}

cudaError_t __cudaGetKernel(CUfunction *kernel, const void *stub) {
  *kernel = kernels()[stub];
  return cudaSuccess;
}

cudaError_t __cudaLaunchKernel(CUfunction kernel, dim3 grid, dim3 block, void **arguments, size_t shared_bytes,
                               CUstream stream) {
  return note(cuLaunchKernel(kernel, grid.x, grid.y, grid.z, block.x, block.y, block.z, shared_bytes, stream,
                             arguments, nullptr));
}

cudaError_t cudaMalloc(void **pointer, size_t size) {
  return note(cuMemAlloc(reinterpret_cast<CUdeviceptr *>(pointer), size));
}

cudaError_t cudaFree(void *pointer) { return note(cuMemFree(on_device(pointer))); }

cudaError_t cudaMemcpy(void *to, const void *from, size_t size, cudaMemcpyKind kind) {
  // The copy would wait anyway, but the test driver writes its totals only at an explicit wait.
  if (kind == cudaMemcpyDeviceToHost) note(cuCtxSynchronize());
  return note(kind == cudaMemcpyHostToDevice ? cuMemcpyHtoD(on_device(to), from, size)
                                             : cuMemcpyDtoH(to, on_device(from), size));
}

cudaError_t cudaMemsetAsync(void *pointer, int value, size_t size, cudaStream_t stream) {
  return note(cuMemsetD8Async(on_device(pointer), value, size, stream));
}

cudaError_t cudaDeviceSynchronize() { return note(cuCtxSynchronize()); }

cudaError_t cudaGetLastError() { return static_cast<cudaError_t>(last_error); }

const char *cudaGetErrorString(cudaError_t error) {
  const char *text = "unknown error";
  cuGetErrorString(static_cast<CUresult>(error), &text);
  return text;
}
}

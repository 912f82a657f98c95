// Device memory is released before its last use.
// OUTPUT: which has been freed
#include <omp.h>

struct Buffer {
  int *data = static_cast<int *>(omp_target_alloc(16 * sizeof(int), omp_get_default_device()));
  void release() const { omp_target_free(data, omp_get_default_device()); }
};

int main() {
  const Buffer buffer;
  int *data = buffer.data;
#if !FIXED
  buffer.release();
#endif
#pragma omp target teams distribute parallel for is_device_ptr(data)
  for (int i = 0; i < 16; i++)
    data[i] = i; // BUG: use-after-free
#if FIXED
  buffer.release();
#endif
}

// Inside `use_device_ptr`, the pointer is the device's.
// EXIT: 66
// OUTPUT: error[unmapped]: the host uses
// OUTPUT: a device address of `p[0:8]`
int main(void) {
  int a[8] = {0}, *p = a;
#pragma omp target data map(p[0:8])
#pragma omp target data use_device_ptr(p)
  {
#if FIXED
#pragma omp target is_device_ptr(p)
#endif
    p[3] = 7;
  }
  return a[3] != 7;
}

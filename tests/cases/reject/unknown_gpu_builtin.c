#pragma omp begin declare variant match(device={arch(nvptx64)})
int lane(void) { return __nvvm_read_lane(); } // ERROR: is not a builtin of `nvptx`
#pragma omp end declare variant

int main(void) { return 0; }

#pragma omp begin declare variant match(device={kind(gpu)}) // ERROR: has no `end declare variant`
int width(void) { return 32; }

int main(void) { return 0; }

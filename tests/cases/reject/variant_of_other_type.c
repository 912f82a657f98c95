int fast(double);
#pragma omp declare variant(fast) match(device={kind(gpu)}) // ERROR: `fast` does not have the type of `slow`
int slow(int);

int main(void) { return 0; }

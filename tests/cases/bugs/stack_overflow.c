// A GPU's stack is small.
// OUTPUT: FERRY_STACK_SIZE
#if FIXED
#define DEPTH 3
#else
#define DEPTH 100
#endif

static int descend(int depth) {
  volatile int room[200];
  room[depth] = depth;
  return depth ? descend(depth - 1) + room[depth] : 0; // BUG: stack-overflow
}

int main(void) {
  int sum = 0;
#pragma omp target map(from: sum)
  sum = descend(DEPTH);
  return sum != 6;
}

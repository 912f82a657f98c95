// ENV: FERRY_SHARING_STACK=4K
// EXIT: 1
// OUTPUT: no room for `frame`
// OUTPUT: FERRY_SHARING_STACK
// EXPLAIN: generic
// EXPLAIN: recursion
// EXPLAIN: variable `frame`
// EXPLAIN: its function is recursive
static int dive(int depth) {
  int frame[100];
#pragma omp parallel for
  for (int i = 0; i < 100; i++) frame[i] = i;
  return (depth ? dive(depth - 1) : 0) + frame[depth];
}

int main(void) {
  int result;
#pragma omp target map(from: result)
  result = dive(50);
  return result < 0;
}

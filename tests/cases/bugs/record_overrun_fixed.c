// Both arrays are too large for shared memory, and lie side by side in the team's record.
enum { N = 16000 };

int main(void) {
  int result;
#pragma omp target map(from: result)
  {
    int first[N], second[N];
#pragma omp parallel for num_threads(32)
    for (int i = 0; i < N; i++) {
      second[i % N] = i;
      first[i] = i;
    }
    result = first[1] + second[1];
  }
  return result != 2;
}

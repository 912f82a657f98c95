int count(int is_parallel) {
  int result;
#pragma omp metadirective when(user = {condition(is_parallel)} : parallel num_threads(1))
  {
    static int calls; // ERROR: declare it before the metadirective
    result = ++calls;
  }
  return result;
}

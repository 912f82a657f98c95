void enter(int *values) {
#pragma omp target enter data map(to: values[0:100])
#pragma omp target
  for (int i = 0; i < 100; i++) values[i] = i * (i % 2 + 1);
}

void leave(int *values) {
#pragma omp target exit data map(release: values[0:100])
}

// One bug for each argument. A comment with the argument's name marks the lines that its report must show.
#include "layer.h"
#include <omp.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

enum { N = 64 };
static int a[N], b[N];
static FILE *sink;

int MPI_Send(const void *buffer, int count, int type, int rank, int tag, int communicator);

static void add_one(void) {
#pragma omp target teams distribute parallel for
  for (int i = 0; i < N; i++) a[i] += 1; // read, copied, written, sent, tasks, threads, remapped
}

static void *add_on_thread(void *none) { return add_one(), none; }

static void stale(const char *mode) {
  char word[8] = "old";
#pragma omp target data map(a, word)
  {
    add_one();
#pragma omp target
    word[0] = 'c'; // printed
    if (!strcmp(mode, "read")) b[0] = a[5]; // read
    if (!strcmp(mode, "copied")) memcpy(b, a, sizeof a); // copied
    if (!strcmp(mode, "written")) fwrite(a, sizeof *a, N, sink); // written
    if (!strcmp(mode, "sent")) MPI_Send(a, N, 4, 0, 0, 0); // sent
    if (!strcmp(mode, "printed")) fprintf(sink, "%d %s\n", 1, word); // printed
  }
}

static void remapped(void) {
#pragma omp target data map(to: a)
  add_one();
#pragma omp target map(to: a) map(from: b[:1])
  b[0] = a[0]; // remapped
}

static void deferred(const char *mode) {
  int *input = calloc(N, sizeof *input);
#pragma omp target nowait map(to: input[:N]) map(from: b[:1]) // early, freed
  b[0] = input[1];
  if (!strcmp(mode, "early")) input[1] = 7; // early
  if (!strcmp(mode, "freed")) free(input); // freed
#pragma omp taskwait
}

static void routine(void) {
  int *remote = omp_target_alloc(sizeof a, 0), host = omp_get_initial_device();
  omp_target_memcpy(remote, a, sizeof a, 0, 0, 0, host);
  omp_target_memcpy_async(b, remote, sizeof a, 0, 0, host, 0, 0, NULL); // routine
  a[0] = b[3]; // routine
#pragma omp taskwait
}

static void unset(const char *mode) {
  float *heap = malloc(N * sizeof *heap); // heap
  float stack[N]; // stack
  float scale, sum = 0;
  for (int i = 0; i < N - 1; i++) heap[i] = stack[i] = i;
  if (strcmp(mode, "heap")) heap[N - 1] = 0;
  if (strcmp(mode, "stack")) stack[N - 1] = 0;
  if (strcmp(mode, "scalar")) scale = 1;
#pragma omp target teams distribute parallel for map(to: heap[:N], stack) reduction(+: sum) // scalar
  for (int i = 0; i < N; i++) sum += scale * heap[i] * stack[i]; // heap, stack
}

static void concurrent(const char *mode) {
#pragma omp target data map(a)
  if (!strcmp(mode, "tasks")) {
#pragma omp parallel num_threads(2)
#pragma omp single
    {
#pragma omp task
      add_one();
#pragma omp task
      {
#pragma omp target update to(a) // tasks
      }
    }
  } else {
    pthread_t threads[2];
    for (int i = 0; i < 2; i++) pthread_create(&threads[i], NULL, add_on_thread, NULL);
    for (int i = 0; i < 2; i++) pthread_join(threads[i], NULL);
  }
}

static void in_kernels(const char *mode, int four) {
  static struct { int grid[4][4], tail; } shape;
  int total = 0;
  if (!strcmp(mode, "row")) {
#pragma omp target map(shape)
    shape.grid[1][four] = 1; // row
  } else if (!strcmp(mode, "member")) {
#pragma omp target map(shape)
    shape.grid[four][0] = 1; // member
  } else if (!strcmp(mode, "unreduced")) {
#pragma omp target parallel for reduction(+: b[2])
    for (int i = 0; i < N; i++) b[1] += i, b[2] += i; // unreduced
  } else if (!strcmp(mode, "iterations")) {
#pragma omp target parallel for num_threads(32)
    for (int i = 0; i < N; i++) b[i % 32] = i; // iterations
  } else {
#pragma omp target teams num_teams(4) map(total)
#pragma omp parallel num_threads(1)
#pragma omp critical // lock
    total++; // lock
  }
}

static void in_layer(void) {
  double *data = make(4); // layer
#pragma omp target
  {
    put(data, 0);
    put(data, 4); // layer
  }
}

static void returned(void) {
  int local[4] = {1, 2, 3, 4};
#pragma omp target nowait map(to: local) map(from: b[:1]) // returned
  b[0] = local[1];
} // returned

static void behind_task(void) {
#pragma omp parallel num_threads(2)
#pragma omp single
  {
#pragma omp task depend(out: a)
    a[0] = 1;
#pragma omp target nowait depend(inout: a) map(a) // pipeline
    a[0]++;
    b[0] = a[0]; // pipeline
  }
}

static void moved(void) {
  int *block = calloc(N, sizeof *block);
#pragma omp target map(to: block[:N])
  block[3] = 1; // moved
  block = realloc(block, 1 << 20);
  b[0] = block[3]; // moved
}

static void route(void) {
  struct { int *values; } row = {a}, *pointer = &row;
#pragma omp target enter data map(to: pointer->values[:N])
#pragma omp target // route
  pointer->values[0] = 1;
#pragma omp target exit data map(from: pointer->values[:N])
}

static void address(void) {
  int *remote = omp_target_alloc(4, 0); // address
  *remote = 1; // address
}

static void pool(const char *mode) {
  int *block = omp_target_alloc(4096, 0), first[8] = {0}, second[8] = {0};
  omp_target_associate_ptr(first, block, sizeof first, 12, 0);
  omp_target_associate_ptr(second, block, sizeof second, 64, 0);
#pragma omp target update to(first, second)
  if (!strcmp(mode, "unsent")) first[1] = 1;
#pragma omp target
  second[2] = first[1] + 1; // pooled, unsent
  if (!strcmp(mode, "pooled")) b[0] = first[2] + second[2]; // pooled
}

int main(int argc, char **argv) {
  const char *mode = argv[argc - 1];
  sink = tmpfile();
  if (strstr("read copied written sent printed", mode)) stale(mode);
  else if (strstr("early freed", mode)) deferred(mode);
  else if (strstr("heap stack scalar", mode)) unset(mode);
  else if (strstr("tasks threads", mode)) concurrent(mode);
  else if (strstr("row member unreduced iterations lock", mode)) in_kernels(mode, 2 * argc);
  else if (strstr("pooled unsent", mode)) pool(mode);
  else if (!strcmp(mode, "remapped")) remapped();
  else if (!strcmp(mode, "routine")) routine();
  else if (!strcmp(mode, "layer")) in_layer(); // layer
  else if (!strcmp(mode, "leak")) make(4); // leak
  else if (!strcmp(mode, "returned")) returned();
  else if (!strcmp(mode, "pipeline")) behind_task();
  else if (!strcmp(mode, "moved")) moved();
  else if (!strcmp(mode, "route")) route();
  else if (!strcmp(mode, "address")) address();
}

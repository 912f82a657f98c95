// Valid uses of both sides that look like bugs. Nothing may be reported.
#include <atomic>
#include <cassert>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <future>
#include <mutex>
#include <omp.h>
#include <string>
#include <thread>
#include <vector>

constexpr int N = 64;
static int a[N], b[N];

static void add_one(int *data) {
#pragma omp target teams distribute parallel for map(data[:N])
  for (int i = 0; i < N; i++) data[i] += 1;
}

static int sum(const int *data) {
  int total = 0;
  for (int i = 0; i < N; i++) total += data[i];
  return total;
}

static void host_rewrites_its_copy() {
  char text[8] = "";
#pragma omp target data map(a, text)
  {
    add_one(a);
    for (int &element : a) element = 0;
    assert(sum(a) == 0);
    add_one(a);
    memset(a, 0, sizeof a);
#pragma omp target update to(a)
    assert(sum(a) == 0);
#pragma omp target
    a[3] = 4, text[1] = 'x';
    assert(a[2] == 0 && text[0] == 0 && text[2] == 0);
    sscanf("9", "%d", &a[3]);
    assert(a[3] == 9);
  }
}

static void host_works_beside_tasks() {
#pragma omp target data map(a) map(to: b)
  {
#pragma omp target nowait depend(out: a)
    a[0] = b[0];
    b[0] = 5;
#pragma omp target update from(a) nowait depend(inout: a)
#pragma omp task depend(in: a)
    assert(a[0] == 0);
#pragma omp taskwait depend(in: a)
    assert(a[0] == 0);
#pragma omp target update to(b)
  }
#pragma omp taskgroup
  {
#pragma omp target nowait map(a[:N / 2], b)
    a[1] = b[0];
    a[N - 1] = b[0];
  }
  assert(a[1] == 5);
  for (int round = 0; round < 3; round++) {
#pragma omp target nowait depend(inout: a)
    a[2] = round;
  }
#pragma omp taskwait
  assert(a[2] == 2);
}

static void unset_parts_are_not_needed() {
  struct Particle { char kind; unsigned is_live : 1, age : 20; double mass, spare; };
  Particle *all = new Particle[4], copies[4];
  int *partly = (int *)malloc(N * sizeof *partly), scratch, total = 0;
  for (int i = 0; i < 4; i++) all[i].kind = char(0xc9), all[i].is_live = i % 2, all[i].mass = i;
  partly[0] = 3;
#pragma omp target teams distribute parallel for map(to: all[:4]) map(partly[:N], copies) private(scratch) reduction(+: total)
  for (int i = 0; i < 4; i++) {
    copies[i] = all[i];
    scratch = all[i].is_live && all[i].kind ? all[i].mass : 0;
    total += scratch + partly[0];
  }
  assert(total == 16);
  delete[] all;
  free(partly);
}

static void team_takes_turns() {
#pragma omp target data map(a)
#pragma omp parallel num_threads(3)
  {
#pragma omp critical
    add_one(a);
#pragma omp barrier
#pragma omp for ordered schedule(static, 1)
    for (int i = 0; i < 3; i++) {
#pragma omp ordered
      add_one(a);
    }
#pragma omp single
    {
      for (int i = 0; i < 4; i++) {
#pragma omp task depend(inout: a)
        add_one(a);
#pragma omp task
        {
          int own[N] = {};
          add_one(own);
        }
      }
#pragma omp taskwait
#pragma omp taskgroup
#pragma omp task
#pragma omp task
      add_one(a);
#pragma omp task if(0)
      add_one(a);
#pragma omp target update from(a)
    }
  }
}

static void threads_take_turns() {
  std::mutex mutex;
  std::atomic<int> turn = 0;
#pragma omp target data map(a)
  {
    std::vector<std::thread> threads;
    add_one(a);
    for (int i = 0; i < 2; i++) threads.emplace_back([&] { std::lock_guard guard(mutex); add_one(a); });
    for (auto &thread : threads) thread.join();
    std::async(std::launch::async, add_one, a).get();
#pragma omp parallel num_threads(2)
    {
      while (turn != omp_get_thread_num()) std::this_thread::yield();
      add_one(a);
      turn++;
    }
  }
}

static long swap_if(long *place, long was, long now) { return __sync_val_compare_and_swap(place, was, now); }

static void kernels_are_sound() {
  long total = 0;
  int grid[4][8], parts[N];
#pragma omp target teams distribute parallel for map(total)
  for (int i = 0; i < 128; i++) {
    long seen = total, was;
    do was = seen, seen = swap_if(&total, was, was + 1);
    while (seen != was);
  }
  long most = 0;
#pragma omp target teams distribute parallel for map(most)
  for (int i = 0; i < 32; i++)
    for (long old = most; old < 99 - i && swap_if(&most, old, 99 - i) != old;) old = most;
  int last = -1, length = most;
#pragma omp target teams distribute parallel for lastprivate(conditional: last) num_teams(2)
  for (int i = 0; i < N; i++) last = i;
#pragma omp target teams distribute num_teams(1) thread_limit(64) map(from: b)
  for (int row = 0; row < 2; row++) {
    int mirror[length];
#pragma omp parallel for
    for (int i = 0; i < N; i++) mirror[N - 1 - i] = i;
#pragma omp parallel for
    for (int i = 0; i < N; i++) b[i] = mirror[i];
  }
  assert(most == 99 && last == N - 1 && b[0] == N - 1);
#pragma omp target map(from: grid)
  {
    for (int *place = &grid[0][0]; place != &grid[3][8]; place++) *place = 1;
    for (int i = 0; i < 32; i++) grid[0][i]++;
  }
#pragma omp target enter data map(alloc: parts)
#pragma omp target
  {
    for (int i = 0; i < N; i++) parts[i] = 1;
    for (int half = N / 2; half; half /= 2)
      for (int i = 0; i < half; i++) parts[i] += parts[i + half];
  }
#pragma omp target update from(parts[:1])
#pragma omp target exit data map(delete: parts)
  assert(total == 128 && grid[3][7] == 2 && parts[0] == N);
}

static void scratch_is_reused() {
  std::vector<int> work(N);
  int total = 0, *data = work.data();
#pragma omp target map(alloc: data[:N]) map(total)
  for (int i = 0; i < N; i++) data[i] = i + 1, total += data[i];
  work.resize(4 * N);
  std::sscanf("0", "%d", &work[0]);
  assert(total > 0 && work[0] == 0);
}

extern "C" int MPI_Recv(void *buffer, int count, int type, int rank, int tag, int communicator, void *status);

static void mpi_takes_device_memory() {
  int *halo = b, last = 0;
#pragma omp target data map(alloc: halo[:N])
  {
#pragma omp target data use_device_ptr(halo)
    MPI_Recv(halo + 1, 2, 4, 0, 0, 0, nullptr);
#pragma omp target map(from: last)
    last = halo[2];
  }
  assert(last == 7);
}

static struct Resident {
  Resident() {
#pragma omp target enter data map(to: values)
  }
  ~Resident() {
#pragma omp target exit data map(from: values)
  }
  int values[4] = {};
} resident;

int main() {
  host_rewrites_its_copy();
  host_works_beside_tasks();
  unset_parts_are_not_needed();
  team_takes_turns();
  threads_take_turns();
  kernels_are_sound();
  scratch_is_reused();
#ifndef UNCHECKED
  mpi_takes_device_memory();
#endif
#pragma omp target
  resident.values[0] = 1;
}

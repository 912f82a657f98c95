// Scores count only the selectors that hold, where the code runs.
#include <assert.h>
#include <omp.h>

int one(void) { return 1; }
int two(void) { return 2; }
int three(void) { return 3; }
int is_large;

// A subset of a selector that holds nowhere, on some devices, or at some times.
#pragma omp declare variant(one) match(device={kind(nohost)})
#pragma omp declare variant(two) match(device={kind(nohost), arch(amdgcn)})
#pragma omp declare variant(three) match(implementation={vendor(llvm)})
int nowhere(void) { return 0; }

#pragma omp declare variant(one) match(implementation={vendor(score(100): llvm)})
#pragma omp declare variant(two) match(implementation={vendor(llvm)}, device={kind(nohost)})
#pragma omp declare variant(three) match(user={condition(score(50): 1)})
int somewhere(void) { return 0; }

#pragma omp declare variant(one) match(device={kind(host)})
#pragma omp declare variant(two) match(device={kind("host")}, user={condition(is_large)})
#pragma omp declare variant(three) match(implementation={vendor(llvm)})
int sometimes(void) { return 0; }

// `arch` is worth 2 on the host, and 4 in a function that a kernel calls.
#pragma omp declare variant(one) match(user={condition(score(3): 1)})
#pragma omp declare variant(two) match(device={arch(x86_64, aarch64, nvptx64)}, implementation={extension(match_any)})
int deeper(void) { return 0; }
int call_deeper(void) { return deeper(); }

// A variant's own call of its base function is replaced too.
int count_tens(int n);
#pragma omp declare variant(count_tens) match(device={kind(nohost)})
int count(int n);
int count(int n) { return n ? 1 + count(n - 1) : 0; }
int count_tens(int n) { return n ? 10 + count(n - 1) : 0; }

#pragma omp declare variant(one) match(construct={simd(simdlen(8), notinbranch)})
int vector(void) { return 0; }

static void simd_lengths(void) {
  int narrow = 0, wide = 0;
#pragma omp simd simdlen(4) reduction(+: narrow)
  for (int i = 0; i < 16; i++)
    narrow += vector();
#pragma omp parallel for simd simdlen(16) reduction(+: wide)
  for (int i = 0; i < 16; i++)
    wide += vector();
  assert(narrow == 0 && wide == 16);
}

int main(void) {
  simd_lengths();
  assert(nowhere() == 3 && somewhere() == 1 && sometimes() == 1 && call_deeper() == 1 && count(3) == 3);
  is_large = 1;
  assert(sometimes() == 2);
  int threads = 0, results[4];
#pragma omp metadirective when(device={kind(cpu)}: parallel num_threads(2)) \
    when(device={kind(cpu), arch(amdgcn)}: parallel num_threads(3)) when(implementation={vendor(llvm)}: parallel num_threads(4))
#pragma omp masked
  threads = omp_get_num_threads();
  assert(threads == 2);
#pragma omp metadirective when(user={condition(1)}:) when(implementation={vendor(llvm)}: parallel num_threads(3))
#pragma omp masked
  threads = omp_get_num_threads();
  assert(threads == 3);
#pragma omp target
  {
    results[0] = nowhere(), results[1] = somewhere(), results[2] = call_deeper(), results[3] = count(3);
  }
  assert(results[0] == 1 && results[1] == 3 && results[2] == 2 && results[3] == 30);
}

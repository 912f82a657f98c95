static int own, other[2];
#pragma omp threadprivate(own)
struct Pair { int a, *p; };
#pragma omp declare reduction(both : struct Pair : omp_out.a += omp_in.a) initializer(omp_priv = omp_orig)
#pragma omp declare mapper(struct Pair v) map(v, v.p[0:v.a])
#pragma omp declare target enter(other)

int all(int n, int *p, struct Pair pair, int m[4][4]) {
  int i, j, x = 0, v;
#pragma omp allocate(v) align(64)
#pragma omp target data map(to: p[0:n]) map(pair) use_device_ptr(p)
#pragma omp target teams distribute parallel for simd collapse(2) reduction(+: x, m[1:2][:]) num_teams(n)
  for (i = 0; i < n; i++)
    for (j = i; j <= 2 * i + 1; j += 2) x += p[j];
#pragma omp target update from(p[0:n:2]) if(n)
#pragma omp parallel copyin(own) firstprivate(v) reduction(both: pair) default(shared)
  {
#pragma omp for ordered(1) lastprivate(conditional: x) schedule(dynamic, n) nowait
    for (i = n; i > 0; --i) {
#pragma omp ordered doacross(sink: i + 1)
      if (p[i]) x = i;
#pragma omp ordered doacross(source:)
    }
#pragma omp sections lastprivate(j)
    {
      j = 1;
#pragma omp section
#pragma omp critical(name) hint(0)
      j = 2;
    }
#pragma omp single copyprivate(v)
#pragma omp atomic compare capture
    { v = x; if (x < n) { x = n; } }
#pragma omp atomic capture
    v = x = x * (n + 1);
#pragma omp cancel parallel if(v)
#pragma omp for collapse(2)
#pragma omp tile sizes(2, 3)
    for (int a = 0; a < n; a++)
      for (int *q = p; q != p + n; q++) *q = a;
  }
#pragma omp simd reduction(inscan, max: x)
  for (i = 0; i < n; i = i + 1) {
    x = p[i];
#pragma omp scan inclusive(x)
    p[i] = x;
  }
#pragma omp metadirective when(user={condition(n > 1)}: teams loop) otherwise(loop bind(thread))
  for (i = 0; i < n; i++) p[i]++;
  return x;
}

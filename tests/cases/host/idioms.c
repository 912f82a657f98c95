// Constructs among the things that real C does, and the less common clauses.
#include "check.h"
#include <complex.h>
#include <stdbool.h>
#include <stdlib.h>

void vla(int n, int m, double a[n][m], double *restrict o) {
  double t[m];
  double (*q)[m] = a;
#pragma omp parallel for private(t) firstprivate(q, o) reduction(+ : a[0 : 1][0 : m])
  for (int i = 1; i < n; i++) {
    for (int j = 0; j < m; j++) {
      t[j] = q[i][j];
      a[0][j] += t[j];
    }
  }
  for (int j = 0; j < m; j++) t[j] = j;
#pragma omp parallel for firstprivate(t) lastprivate(t)
  for (int i = 0; i < n; i++) t[0] = t[1] + i;
  *o = t[0];
}

int jumps(int a) {
  register int i, s = 0;
#pragma omp parallel for reduction(+ : s)
  for (i = 0; i < a; i++) {
    switch (i) {
    case 1:
      continue;
    default:
      break;
    }
    if (i == 2) goto e;
    s += i;
  e:;
  }
  return s;
}

inline int c99(int n) {
  int s = 0;
#pragma omp simd reduction(+ : s)
  for (int i = 0; i < n; i++) s += i;
  return s;
}

extern int c99(int);

enum E { A, B, Z };

int g;

struct S {
  const int c;
  int d;
};

int main() {
  double m[3][2] = {{1, 1}, {2, 2}, {3, 3}}, o;
  vla(3, 2, m, &o);
  CHECK(m[0][1] == 6 && o == 3);
  CHECK(jumps(5) == 7);
  CHECK(c99(4) == 6);
  double complex z = 1;
  bool any = false;
  volatile int vv = 0;
  unsigned char mx = 0;
  long double ld = 1e30;
  struct S s = {1, 2};
  _Atomic int at = 0;
  float lo = 3e38f;
#pragma omp parallel for reduction(* : z) reduction(|| : any) reduction(+ : vv, g)                 \
    reduction(max : mx) reduction(min : ld, lo) firstprivate(s)
  for (enum E e = A; e <= Z; e++) {
    z *= I;
    any = any || e == B;
    vv += s.d;
    g++;
    if (200 + e > mx) mx = 200 + e;
    if (e < ld) ld = e;
    at++;
    if (e + 1 < lo) lo = e + 1;
  }
  CHECK(z == -I && any && vv == 6 && g == 3 && mx == 202 && ld == 0 && at == 3 && lo == 1);
  int r = ({
    int k = 0;
#pragma omp parallel num_threads(2) reduction(+ : k)
    k++;
    k;
  });
  CHECK(r == 2);
  int x = 5, y = 0;
#pragma omp parallel default(firstprivate) shared(y) num_threads(2)
  {
    x++;
#pragma omp scope reduction(+ : y) private(r)
    {
      r = x;
      y += r;
    }
  }
  CHECK(x == 5 && y == 12);
  int i, j;
  y = 0;
#pragma omp teams num_teams(2) reduction(+ : y)
#pragma omp loop reduction(+ : y) collapse(2)
  for (i = 0; i < 10; i++)
    for (j = 0; j < 3; j++) y++;
  CHECK(y == 30);
  CHECK(i == 10);
  y = 0;
#pragma omp teams loop reduction(+ : y) num_teams(2)
  for (i = 0; i < 10; i++) {
    int t = 0;
#pragma omp loop bind(parallel) reduction(+ : t)
    for (int k = 0; k < 4; k++) t++;
    y += t;
  }
  CHECK(y == 40);
  int ord[20], n = 0;
#pragma omp parallel for ordered schedule(dynamic, 2) collapse(2)
  for (i = 0; i < 6; i++)
    for (j = 0; j < i; j++) {
#pragma omp ordered
      ord[n++] = i * 10 + j;
    }
  CHECK(n == 15 && ord[14] == 54 && ord[1] == 20);
  y = -1;
#pragma omp parallel sections lastprivate(conditional : y) lastprivate(x)
  {
#pragma omp section
    y = 1;
#pragma omp section
    {
      y = 2;
    }
#pragma omp section
    x = 9;
    x++;
  }
  CHECK(y == 2 && x == 10);
#pragma omp parallel masked filter(1) num_threads(2)
  y = omp_get_thread_num();
  CHECK(y == 1);
#pragma omp assume holds(y > 0)
  y++;
#pragma omp nothing
  return failures;
}

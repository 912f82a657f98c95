void nesting(int n) {
#pragma omp for
  for (int i = 0; i < n; i++) {
#pragma omp barrier // ERROR: `barrier` cannot be inside `for` without a `parallel`
#pragma omp single // ERROR: `single` cannot be inside `for`
    ;
#pragma omp masked // ERROR: `masked` cannot be inside `for`
    ;
#pragma omp ordered // ERROR: whose `ordered` clause has no argument
    ;
#pragma omp ordered doacross(source:) // ERROR: a loop with `ordered(n)`
#pragma omp cancel parallel // ERROR: must be directly inside a `parallel`
#pragma omp parallel
    {
#pragma omp barrier
    }
  }
#pragma omp critical(a)
#pragma omp parallel
#pragma omp critical(b)
#pragma omp critical(a) // ERROR: deadlock
  ;
#pragma omp simd
  for (int i = 0; i < n; i++) {
#pragma omp parallel // ERROR: directly inside `simd`
    ;
  }
#pragma omp parallel loop
  for (int i = 0; i < n; i++) {
#pragma omp critical // ERROR: whose iterations are concurrent
    ;
  }
#pragma omp teams
  {
#pragma omp barrier // ERROR: directly inside `teams`
  }
#pragma omp parallel
  {
#pragma omp teams // ERROR: directly inside `target`, or outside all
    ;
#pragma omp distribute // ERROR: must be directly inside `teams`
    for (int i = 0; i < n; i++) {}
#pragma omp section // ERROR: in the block of `sections`
#pragma omp scan inclusive(n) // ERROR: `inscan`
    if (n)
#pragma omp barrier // ERROR: is not a statement
      ;
  }
#pragma omp target
  {
    n++;
#pragma omp teams // ERROR: the only statement
    ;
#pragma omp target update to(n) // ERROR: cannot be inside `target`
  }
}

void jumps(int n) {
  goto inside; // ERROR: `goto` cannot enter the region of `critical`
#pragma omp critical
  {
  inside:
    if (n) goto inside;
    if (n) goto outside; // ERROR: `goto` cannot leave
    return; // ERROR: `return` cannot leave
  }
outside:
  while (n) {
#pragma omp parallel
#pragma omp single
    continue; // ERROR: `continue` cannot leave the region of `parallel`
  }
  switch (n) {
#pragma omp masked
  case 1:; // ERROR: cannot jump into
  }
#pragma omp for collapse(2)
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      if (j) continue;
      break; // ERROR: cannot leave the loop
    }
#pragma omp sections
  {
    goto second; // ERROR: `goto` cannot leave
#pragma omp section
  second:;
  }
}

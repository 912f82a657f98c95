int fast(int);
#pragma omp declare variant(fast) match(construct = {dispatch})
int slot(int);

void fill(int *table) {
#pragma omp dispatch
  table[slot(0)] = slot(1); // ERROR: that the left side calls too
}

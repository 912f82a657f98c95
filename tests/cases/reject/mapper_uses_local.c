struct Row { int *cells; };

int main(void) {
  int width = 4;
#pragma omp declare mapper(struct Row row) map(row.cells[0 : width]) // ERROR: a mapper may not use a local variable
  return width;
}

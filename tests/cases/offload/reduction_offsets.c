// The copy of an element or a section that starts above 0 is reached by the original's subscripts.
#include <stdio.h>

int main(int argc, char **argv) {
  (void)argv;
  int cells[200] = {0}, grid[3][4] = {{0}}, *near = cells, *far = cells, *moving = cells;
  int first = argc + 9;
#pragma omp target teams distribute parallel for map(cells) reduction(max : near[2])
  for (int i = 0; i < 100; i++) near[2] = near[2] > i ? near[2] : i;
#pragma omp target teams distribute parallel for map(cells) reduction(+ : far[150])
  for (int i = 0; i < 100; i++) far[150] += i;
#pragma omp target teams distribute parallel for map(cells) reduction(+ : moving[first:2])
  for (int i = 0; i < 100; i++) moving[10] += 1, moving[11] += 2;
#pragma omp target teams distribute parallel for reduction(+ : grid[2][1:2])
  for (int i = 0; i < 100; i++) grid[2][2] += 3;
  printf("%d %d %d %d %d\n", cells[2], cells[150], cells[10], cells[11], grid[2][2]);
  return cells[2] != 99 || cells[150] != 4950 || cells[10] != 100 || cells[11] != 200 || grid[2][2] != 300;
}

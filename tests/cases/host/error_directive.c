// WARNING: built with care
// OUTPUT: first
// OUTPUT: second
// OUTPUT-NOT: third
// EXIT: 1
#include <stdio.h>
#pragma omp error severity(warning) message("built " "with care")

int main(void) {
  const char *message = "second";
#pragma omp error at(execution) severity(warning) message("first")
#pragma omp error at(execution) message(message)
  puts("third");
}

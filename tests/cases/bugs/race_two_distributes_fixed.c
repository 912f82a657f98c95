// OUTPUT-NOT: warning[
#define FIXED 1
#include "race_two_distributes.c"

// OUTPUT-NOT: warning[
#define FIXED 1
#include "race_inner_reduction.c"

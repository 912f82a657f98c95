// OUTPUT-NOT: warning[
#define FIXED 1
#include "race_same_value.c"

// OUTPUT-NOT: warning[
#define FIXED 1
#include "uninitialized_scalar_result.c"

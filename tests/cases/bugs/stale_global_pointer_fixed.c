// OUTPUT-NOT: warning[
#define FIXED 1
#include "stale_global_pointer.c"

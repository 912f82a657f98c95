// OUTPUT-NOT: warning[
#define FIXED 1
#include "stale_dropped_part.c"

// OUTPUT-NOT: warning[
#define FIXED 1
#include "stale_after_update_from.c"

// OUTPUT-NOT: warning[
#define FIXED 1
#include "use_after_free_twice.c"

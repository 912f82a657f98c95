// OUTPUT-NOT: warning[
#define FIXED 1
#include "uninitialized_team_memory.c"

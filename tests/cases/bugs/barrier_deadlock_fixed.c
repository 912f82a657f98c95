// OUTPUT-NOT: warning[
#define FIXED 1
#include "barrier_deadlock.c"

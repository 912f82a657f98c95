// Without the flag, the local moves to where others can reach it.
// OUTPUT-NOT: warning[
#include "cuda_mode_shared_local.c"

// OUTPUT-NOT: warning[
#define FIXED 1
#include "barrier_in_loop.cpp"

// OUTPUT-NOT: warning[
#define FIXED 1
#include "stale_replaced.cpp"

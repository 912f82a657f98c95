// OUTPUT-NOT: warning[
#define FIXED 1
#include "out_of_bounds_host_pages.cpp"

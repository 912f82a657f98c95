// OUTPUT-NOT: warning[
#define FIXED 1
#include "race_static.cpp"

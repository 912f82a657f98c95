// OUTPUT-NOT: warning[
#define FIXED 1
#include "race_nowait_own_maps.c"

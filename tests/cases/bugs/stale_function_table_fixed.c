#define FIXED 1
#include "stale_function_table.c"

/* The code that the back end links into every program's `cpu` image. */
#include "groups.c"
#include "routines.c"
#include "waiting.c"

// Kernels in other files call this, although it has no directive.
#include "sum.h"

int weight(int index) { return index % 2 + 1; }

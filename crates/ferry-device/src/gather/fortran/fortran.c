/* The parts of Flang's run-time library that kernels call, for both devices. They follow its
 * interface and the layouts of its descriptors. */
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

_Noreturn void __ferry_stop(const char *message, const char *file, int line);

#include "descriptors.h"

#include "allocation.c"
#include "assignment.c"
#include "characters.c"
#include "derived.c"
#include "numbers.c"
#include "output.c"

#include "formats.c"
#include "stacks.c"
#include "statements.c"
#include "transformations.c"

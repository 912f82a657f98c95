// OUTPUT-NOT: warning[
#define FIXED 1
#include "unmapped_device_address_on_host.c"

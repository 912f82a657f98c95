int triple(int x) { return 3 * x; }
int five(void) { return 5; }

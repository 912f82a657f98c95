// The variant would need another `this`.
struct First {
  int padding;
};

struct Fast {
  int step;
  int fast() { return step; }
};

struct Both : First, Fast {
#pragma omp declare variant(fast) match(device = {kind(any)})
  int plain() { return 0; }
};

int main() { return Both().plain(); } // ERROR: does not take the same arguments or object

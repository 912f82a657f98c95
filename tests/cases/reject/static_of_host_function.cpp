template <class Body> void run(Body body) {
#pragma omp target
  body();
}

int main() {
  static int level;
  int seen = 0;
  level = 5;
  run([&] { seen = level; }); // ERROR: exists only on the host
  return seen != 5;
}

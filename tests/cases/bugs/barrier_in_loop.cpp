// The threads disagree on how many steps there are.
#include <omp.h>

struct Stepper {
  int steps;
  int run() const {
    int done = 0;
    for (; done < steps; done++) {
#pragma omp barrier // BUG: barrier
    }
    return done;
  }
};

int main() {
  int done[64];
#pragma omp target parallel num_threads(64) map(from: done)
  {
    const int me = omp_get_thread_num();
#if FIXED
    done[me] = Stepper{3}.run();
#else
    done[me] = Stepper{2 + me / 32}.run();
#endif
  }
  return done[63] != 3;
}

// ENV: OMP_CANCELLATION=true
#include <cassert>
#include <memory>

int main() {
  auto token = std::make_shared<int>();
  int ran = 0, iterations = 0;
#pragma omp parallel num_threads(2)
#pragma omp single
  {
#pragma omp taskgroup
    {
#pragma omp task depend(out: ran) firstprivate(token)
      {
        auto held = token;
#pragma omp cancel taskgroup
        ran = 1;
      }
#pragma omp task depend(in: ran) firstprivate(token)
      ran = 2 + *token;
    }
#pragma omp taskloop num_tasks(1)
    for (int i = 0; i < 10; i++) {
#pragma omp cancel taskgroup if (i == 3)
      iterations++;
    }
  }
  assert(ran == 0 && iterations == 3 && token.use_count() == 1);
}

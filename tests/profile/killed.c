// Launches a kernel as often as its argument says, and is then killed.
#include <signal.h>
#include <stdlib.h>

int main(int argc, char **argv) {
  int launches = argc > 1 ? atoi(argv[1]) : 1, counts[2] = {0};
#pragma omp target enter data map(to: counts[0 : launches > 0 && 1 < 2])
  for (int step = 0; step < launches; step++) {
#pragma omp target // </script><script>document.title = "broken"</script> &amp;
    counts[0]++;
  }
  return raise(SIGKILL);
}

// A variable that only a clause uses draws no warning, even beside one that does.
// WARNING: unused parameter 'argv'
// FLAGS: -O0 -Werror=unused-variable
int main(int argc, char **argv) {
  int threads = 2, members = 0;
#pragma omp parallel if(argc > 0) num_threads(threads) reduction(+ : members)
  members++;
  return members != 2;
}

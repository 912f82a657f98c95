// Copying a struct copies its padding, which is fine. Using a member that was never set is not.
struct Particle {
  char kind;
  double mass;
  unsigned alive : 1, marked : 1;
};

int main() {
  Particle made[8], kept[8];
  int marked = 0;
#pragma omp target teams distribute parallel for map(alloc: made) map(from: kept) reduction(+: marked)
  for (int i = 0; i < 8; i++) {
    made[i].kind = 'e', made[i].mass = i, made[i].alive = 1;
#if FIXED
    made[i].marked = 0;
#endif
    kept[i] = made[i];
    if (made[i].alive && made[i].kind == 'e')
      marked += made[i].marked;
  }
  return marked != 0 || kept[7].mass != 7;
}
// EXIT: 66
// OUTPUT: error[uninitialized]
// OUTPUT: of `made` is read before it is written

template <class T> int width(T) { return 1; }
#pragma omp begin declare variant match(device = {kind(nohost)})
template <> int width<double>(double) { return 2; } // ERROR: an explicit specialisation
#pragma omp end declare variant

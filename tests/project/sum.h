#ifdef __cplusplus
extern "C" {
#endif

// Sums weight(i) * values[i] on the device. A caller's mapping of `values` is used if there is one.
long weighted_sum(const int *values, int count);

int weight(int index);

#ifdef __cplusplus
}
#endif

// Short rows leave most lanes idle, and the longest still runs when all others have ended.
// Each thread now takes four non-zeros, whichever rows they are in, and adds each row's part to the result.
// The busiest SM's cycles should fall to the average.

#include "runs.cuh"

__global__ void spmv_balanced(float* __restrict__ y, const int* __restrict__ offsets, const int* __restrict__ columns,
                              const float* __restrict__ values, const float* __restrict__ x, int rows) {
  add_run(y, offsets, columns, values, x, rows, 0, rows);
}

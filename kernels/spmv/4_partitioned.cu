// Each thread searches all rows for its own, in 20 dependent loads that queue behind the gathers.
// A first kernel now notes where each warp starts, while it clears the result. Load requests should fall by half.

#include "runs.cuh"

constexpr int SHARE = WARP * RUN;

// `starts` has a row for each of the next kernel's warps, and one more.
__global__ void spmv_partition(float* __restrict__ y, int* __restrict__ starts, const int* __restrict__ offsets,
                               int rows, int warps) {
  int row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= rows) return;
  y[row] = 0;
  int end = row == rows - 1 ? warps + 1 : (offsets[row + 1] + SHARE - 1) / SHARE;
  for (int warp = (offsets[row] + SHARE - 1) / SHARE; warp < end; ++warp) starts[warp] = row;
}

__global__ void spmv_partitioned(float* __restrict__ y, const int* __restrict__ starts,
                                 const int* __restrict__ offsets, const int* __restrict__ columns,
                                 const float* __restrict__ values, const float* __restrict__ x, int rows) {
  int warp = (blockIdx.x * blockDim.x + threadIdx.x) / WARP;
  add_run(y, offsets, columns, values, x, rows, starts[warp], starts[warp + 1] + 1);
}

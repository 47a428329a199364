// A warp's lanes read 32 different rows, and all of them wait for the longest.
// A warp now takes one row. Sectors for each request should fall, and the longest row take a 32nd of the steps.

constexpr int WARP = 32;

__global__ void spmv_warp_per_row(float* __restrict__ y, const int* __restrict__ offsets,
                                  const int* __restrict__ columns, const float* __restrict__ values,
                                  const float* __restrict__ x, int rows) {
  int row = blockIdx.x * (blockDim.x / WARP) + threadIdx.x / WARP, lane = threadIdx.x % WARP;
  if (row >= rows) return;
  float sum = 0;
  for (int i = offsets[row] + lane; i < offsets[row + 1]; i += WARP) sum += values[i] * x[columns[i]];
  for (int distance = WARP / 2; distance > 0; distance /= 2) sum += __shfl_down_sync(~0u, sum, distance);
  if (lane == 0) y[row] = sum;
}

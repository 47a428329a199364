// With one sum to a thread, each multiply-add waits for two operands from shared memory.
// A thread now keeps a tile of sums in registers, so 8 + 8 operands feed 64 multiply-adds.
// Shared-memory wavefronts should fall several times over, and the FP32 pipe get several times as busy.

#include "tiling.cuh"

__global__ void __launch_bounds__(THREADS, BLOCKS_PER_SM)
    sgemm_register_tiles(float* __restrict__ c, const float* __restrict__ a, const float* __restrict__ b, int m,
                         int n, int k) {
  __shared__ float a_slab[TILE_ROWS][DEPTH], b_slab[DEPTH][TILE_COLUMNS];
  static_assert(sizeof(a_slab) + sizeof(b_slab) <= MOST_SHARED_BYTES, "the slabs must fit in shared memory");
  int top = blockIdx.y * TILE_ROWS, left = blockIdx.x * TILE_COLUMNS;
  // A thread's rows and columns are interleaved with its neighbours', which spreads a warp over the banks.
  int down = threadIdx.x / THREADS_ACROSS, across = threadIdx.x % THREADS_ACROSS;

  Sums sums = {};
  for (int start = 0; start < k; start += DEPTH) {
#pragma unroll
    for (int first = 0; first < TILE_ROWS * DEPTH; first += THREADS) {
      unsigned index = first + threadIdx.x;
      if (TILE_ROWS * DEPTH % THREADS && index >= TILE_ROWS * DEPTH) break;
      int row = index / DEPTH, step = index % DEPTH;
      a_slab[row][step] = top + row < m && start + step < k ? a[(size_t)(top + row) * k + start + step] : 0.0f;
    }
#pragma unroll
    for (int first = 0; first < DEPTH * TILE_COLUMNS; first += THREADS) {
      unsigned index = first + threadIdx.x;
      if (DEPTH * TILE_COLUMNS % THREADS && index >= DEPTH * TILE_COLUMNS) break;
      int step = index / TILE_COLUMNS, column = index % TILE_COLUMNS;
      bool inside = start + step < k && left + column < n;
      b_slab[step][column] = inside ? b[(size_t)(start + step) * n + left + column] : 0.0f;
    }
    __syncthreads();
#pragma unroll
    for (int step = 0; step < DEPTH; ++step) {
      Factors factors;
#pragma unroll
      for (int i = 0; i < THREAD_ROWS; ++i) factors.a[i] = a_slab[down + i * THREADS_DOWN][step];
#pragma unroll
      for (int j = 0; j < THREAD_COLUMNS; ++j) factors.b[j] = b_slab[step][across + j * THREADS_ACROSS];
      add_products(sums, factors);
    }
    __syncthreads();
  }
#pragma unroll
  for (int i = 0; i < THREAD_ROWS; ++i) {
#pragma unroll
    for (int j = 0; j < THREAD_COLUMNS; ++j) {
      int row = top + down + i * THREADS_DOWN, column = left + across + j * THREADS_ACROSS;
      if (row < m && column < n) c[(size_t)row * n + column] = sums[i][j];
    }
  }
}

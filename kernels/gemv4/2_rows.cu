// Every row loads the whole vector again, which is four times its own bytes, and widens it to FP32 again.
// A warp now takes four rows, which share each piece of the vector.
// Load requests should fall. The weights' own arithmetic stays, so this rung gains little.

#include "rows.cuh"

template <class Format>
__global__ void gemv_rows(__half* __restrict__ y, const unsigned* __restrict__ weights,
                          const typename Format::Scale* __restrict__ scales, const __half* __restrict__ x, int n,
                          int k) {
  float sums[ROWS] = {};
#pragma unroll 2
  for (unsigned i = 8 * threadIdx.x; i < k; i += 8 * WARP) {
    Eight piece = load_eight(x + i);
#pragma unroll
    for (int r = 0; r < ROWS; ++r) {
      size_t at = (size_t)min(row_of_warp(r), n - 1) * k + i;
      sums[r] += dot(unpacked<Format>(weights[at / 8], scales[at / Format::GROUP]), piece);
    }
  }
#pragma unroll
  for (int r = 0; r < ROWS; ++r) write_row<Format>(y, n, r, sums[r]);
}

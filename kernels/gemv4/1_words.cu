// A warp takes a row, and each lane one word of it at a time.

#include "formats.cuh"

template <class Format>
__global__ void gemv_words(__half* __restrict__ y, const unsigned* __restrict__ weights,
                           const typename Format::Scale* __restrict__ scales, const __half* __restrict__ x, int n,
                           int k) {
  size_t row = blockIdx.x * WARPS + threadIdx.y;
  if (row >= n) return;
  weights += row * (k / 8), scales += row * (k / Format::GROUP);
  float sum = 0;
  for (unsigned i = 8 * threadIdx.x; i < k; i += 8 * WARP)
    sum += dot(unpacked<Format>(weights[i / 8], scales[i / Format::GROUP]), load_eight(x + i));
  sum = warp_sum(sum);
  if (threadIdx.x == 0) y[row] = __float2half(sum * Format::SHRUNK_BY);
}

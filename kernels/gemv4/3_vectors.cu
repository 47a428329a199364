// A lane waits for DRAM with only four bytes of each row on their way.
// It now loads 16 bytes of each. Load requests should fall, and the time with them until issue slots run out.

#include "rows.cuh"

template <class Format>
__global__ void gemv_vectors(__half* __restrict__ y, const unsigned* __restrict__ weights,
                             const typename Format::Scale* __restrict__ scales, const __half* __restrict__ x, int n,
                             int k) {
  float sums[ROWS] = {};
#pragma unroll 1
  for (int i = RUN * threadIdx.x; i < k; i += RUN * WARP) {
    Runs<Format> runs(weights, scales, n, k, i);
#pragma unroll
    for (int word = 0; word < 4; ++word) {
      Eight piece = load_eight(x + i + 8 * word);
#pragma unroll
      for (int r = 0; r < ROWS; ++r) sums[r] += dot(runs.eight(r, word), piece);
    }
  }
#pragma unroll
  for (int r = 0; r < ROWS; ++r) write_row<Format>(y, n, r, sums[r]);
}

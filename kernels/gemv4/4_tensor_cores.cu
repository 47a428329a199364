// Widening each weight and multiplying it takes more issue slots than DRAM's pace leaves.
// The FP16 pairs now go straight into mma, which serves as a dot product for each four lanes.
// Instructions should fall by half, and DRAM throughput rise towards the roof.

#include "../hgemm/mma.cuh"
#include "rows.cuh"

template <class Format>
__global__ void __launch_bounds__(WARP * WARPS, 8)
    gemv_tensor_cores(__half* __restrict__ y, const unsigned* __restrict__ weights,
                      const typename Format::Scale* __restrict__ scales, const __half* __restrict__ x, int n, int k) {
  int lane = threadIdx.x;
  float sums[ROWS / 2][4] = {};
  // Every lane takes part in mma, so one that is past the row's end multiplies by zeros.
#pragma unroll 1
  for (int start = 0; start < k; start += RUN * WARP) {
    int i = start + RUN * lane;
    Runs<Format> runs(weights, scales, n, k, min(i, k - RUN));
#pragma unroll
    for (int word = 0; word < 4; ++word) {
      Eight piece = load_eight(x + i + 8 * word, i < k);
#pragma unroll
      for (int r = 0; r < ROWS; r += 2) {
        Eight upper = runs.eight(r, word), lower = runs.eight(r + 1, word);
        auto *u = reinterpret_cast<const unsigned*>(&upper), *l = reinterpret_cast<const unsigned*>(&lower);
        mma_16x8x16(sums[r / 2], {u[0], l[0], u[1], l[1]}, reinterpret_cast<const unsigned*>(&piece));
        mma_16x8x16(sums[r / 2], {u[2], l[2], u[3], l[3]}, reinterpret_cast<const unsigned*>(&piece) + 2);
      }
    }
  }
  // Four lanes gave one row of the first operand and the same column of the second, so only the diagonal counts.
#pragma unroll
  for (int r = 0; r < ROWS; ++r) {
    const float* pair = sums[r / 2] + r % 2 * 2;
    write_row<Format>(y, n, r, lane % 4 != lane / 8 ? 0 : lane / 4 % 2 ? pair[1] : pair[0]);
  }
}

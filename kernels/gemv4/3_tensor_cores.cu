// Widening each weight and multiplying it takes more issue slots than DRAM's pace leaves.
// The FP16 pairs now go straight into mma, with the vector in every column of the other operand.
// Instructions should fall by half, and DRAM throughput rise towards the roof.

#include "../hgemm/mma.cuh"
#include "formats.cuh"

// A block takes 16 rows, and its warps take 128 columns each in turn. A sum does not care for its order, so a lane
// loads 32 neighbouring weights of its two rows, and the same 32 of the vector.
template <class Format>
__global__ void __launch_bounds__(WARP * WARPS, 4)
    gemv_tensor_cores(__half* __restrict__ y, const unsigned* __restrict__ weights,
                      const typename Format::Scale* __restrict__ scales, const __half* __restrict__ x, int n, int k) {
  __shared__ float of_warps[WARPS][16];
  int lane = threadIdx.x, first = 16 * blockIdx.x;
  size_t rows[2] = {(size_t)min(first + lane / 4, n - 1), (size_t)min(first + lane / 4 + 8, n - 1)};
  float sums[4] = {};
  int turns = (k / 128 + WARPS - 1 - threadIdx.y) / WARPS;
#pragma unroll 4
  for (int turn = 0; turn < turns; ++turn) {
    unsigned i = 128 * (turn * WARPS + threadIdx.y) + lane % 4 * 32;
    constexpr int SCALES = Format::GROUP < 32 ? 32 / Format::GROUP : 1;
    struct alignas(16) { unsigned words[4]; } packed[2];
    struct alignas(2) Scales { typename Format::Scale values[SCALES]; } own[2];
#pragma unroll
    for (int r = 0; r < 2; ++r) {
      reinterpret_cast<uint4&>(packed[r]) = __ldcs(reinterpret_cast<const uint4*>(weights + rows[r] * (k / 8) + i / 8));
      own[r] = *reinterpret_cast<const Scales*>(scales + rows[r] * (k / Format::GROUP) + i / Format::GROUP);
    }
#pragma unroll
    for (int word = 0; word < 4; ++word) {
      Eight upper = unpacked<Format>(packed[0].words[word], own[0].values[word * SCALES / 4]);
      Eight lower = unpacked<Format>(packed[1].words[word], own[1].values[word * SCALES / 4]);
      Eight piece = load_eight(x + i + 8 * word);
      auto *u = reinterpret_cast<const unsigned*>(&upper), *l = reinterpret_cast<const unsigned*>(&lower);
      mma_16x8x16(sums, {u[0], l[0], u[1], l[1]}, reinterpret_cast<const unsigned*>(&piece));
      mma_16x8x16(sums, {u[2], l[2], u[3], l[3]}, reinterpret_cast<const unsigned*>(&piece) + 2);
    }
  }
  if (lane % 4 == 0) of_warps[threadIdx.y][lane / 4] = sums[0], of_warps[threadIdx.y][lane / 4 + 8] = sums[2];
  __syncthreads();
  if (threadIdx.y > 0 || lane >= 16 || first + lane >= n) return;
  float sum = 0;
  for (auto& of_warp : of_warps) sum += of_warp[lane];
  y[first + lane] = __float2half(sum * Format::SHRUNK_BY);
}

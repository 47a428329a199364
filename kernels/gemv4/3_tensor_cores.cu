// Widening each weight and multiplying it takes more issue slots than DRAM's pace leaves.
// The FP16 pairs now go straight into mma, with the vector as the other operand.
// Instructions should fall by half, and DRAM throughput rise towards the roof.

#include "../hgemm/mma.cuh"
#include "formats.cuh"

constexpr int SLAB = 128, SLABS = 4;  // a warp loads this many before it multiplies, to keep DRAM busy

// A lane's part of a slab: four neighbouring words of two rows, since a sum does not care for its order.
template <class Format>
struct Slab {
  static constexpr int SCALES = Format::GROUP < 32 ? 32 / Format::GROUP : 1;
  struct alignas(16) { unsigned words[4]; } packed[2];
  struct alignas(2) Scales { typename Format::Scale values[SCALES]; } scales[2];
  // Column w of the operand has the vector's part for word w. So one load serves four products, and of each only
  // that column counts.
  Eight x;

  __device__ void add_to(float (&sums)[4][4]) const {
#pragma unroll
    for (int word = 0; word < 4; ++word) {
      Eight upper = unpacked<Format>(packed[0].words[word], scales[0].values[word * SCALES / 4]);
      Eight lower = unpacked<Format>(packed[1].words[word], scales[1].values[word * SCALES / 4]);
      auto *u = reinterpret_cast<const unsigned*>(&upper), *l = reinterpret_cast<const unsigned*>(&lower);
      mma_16x8x16(sums[word], {u[0], l[0], u[1], l[1]}, reinterpret_cast<const unsigned*>(&x));
      mma_16x8x16(sums[word], {u[2], l[2], u[3], l[3]}, reinterpret_cast<const unsigned*>(&x) + 2);
    }
  }
};

// A block takes 16 rows, and its warps take their columns in turn.
template <class Format>
__global__ void __launch_bounds__(WARP * WARPS, 5)
    gemv_tensor_cores(__half* __restrict__ y, const unsigned* __restrict__ weights,
                      const typename Format::Scale* __restrict__ scales, const __half* __restrict__ x, int n, int k) {
  __shared__ float of_warps[WARPS][16];
  int lane = threadIdx.x, first = 16 * blockIdx.x;
  size_t rows[2] = {(size_t)min(first + lane / 4, n - 1), (size_t)min(first + lane / 4 + 8, n - 1)};
  float sums[4][4] = {};
#pragma unroll 1
  for (int start = threadIdx.y * SLABS * SLAB; start < k; start += WARPS * SLABS * SLAB) {
    Slab<Format> slabs[SLABS];
#pragma unroll
    for (int s = 0; s < SLABS; ++s) {
      unsigned i = min(start + s * SLAB, k - SLAB) + lane % 4 * 32;
#pragma unroll
      for (int r = 0; r < 2; ++r) {
        size_t at = rows[r] * k + i;
        reinterpret_cast<uint4&>(slabs[s].packed[r]) = __ldcs(reinterpret_cast<const uint4*>(weights + at / 8));
        slabs[s].scales[r] = *reinterpret_cast<const typename Slab<Format>::Scales*>(scales + at / Format::GROUP);
      }
      slabs[s].x = load_eight(x + i + lane / 4 % 4 * 8);
    }
#pragma unroll
    for (int s = 0; s < SLABS; ++s)
      if (start + s * SLAB < k) slabs[s].add_to(sums);
  }
#pragma unroll
  for (int r = 0; r < 2; ++r) {
    float sum = lane % 2 ? sums[2][2 * r] + sums[3][2 * r + 1] : sums[0][2 * r] + sums[1][2 * r + 1];
    sum += __shfl_xor_sync(~0u, sum, 1);
    if (lane % 4 == 0) of_warps[threadIdx.y][lane / 4 + 8 * r] = sum;
  }
  __syncthreads();
  if (threadIdx.y > 0 || lane >= 16 || first + lane >= n) return;
  float sum = 0;
  for (auto& of_warp : of_warps) sum += of_warp[lane];
  y[first + lane] = __float2half(sum * Format::SHRUNK_BY);
}

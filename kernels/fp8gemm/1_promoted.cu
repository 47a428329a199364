// The tensor cores sum 128 products at a time. The CUDA cores then scale that part and add it in FP32, which keeps a
// long sum accurate and lets each block of the inputs have its own scale. The rest is hgemm's persistent rung.

#include <cuda_fp8.h>

#include "../hgemm/pipeline.cuh"
#include "../hgemm/tile_order.cuh"

using Fp8 = __nv_fp8_e4m3;

__device__ void wgmma_64x128x32(float (&sums)[16][4], unsigned long long a, unsigned long long b, bool accumulate) {
  asm volatile("{ .reg .pred p; setp.ne.b32 p, %66, 0; wgmma.mma_async.sync.aligned.m64n128k32.f32.e4m3.e4m3 " PLACES_64
               ", %64, %65, p, 1, 1; }"
               : SUMS_64(0) : "l"(a), "l"(b), "r"(int(accumulate)));
}

// For one slab: those of a lane's two rows, and of the tile's two halves.
struct Scales {
  float rows[2], halves[2];
};

// The producer has a whole warpgroup, whose registers the consumers need.
template <bool BLOCKS>
__global__ void __launch_bounds__(CONSUMERS + 128, 1)
    fp8gemm_promoted(const __grid_constant__ TensorMap c, const __grid_constant__ TensorMap a,
                     const __grid_constant__ TensorMap b, const float* __restrict__ a_scales,
                     const float* __restrict__ b_scales, int m, int n, int k) {
  Pipeline<Fp8> pipeline;
  TileOrder<TILE_ROWS, TILE_COLUMNS> tiles(m, n);
  int slabs = (k + DEPTH<Fp8> - 1) / DEPTH<Fp8>;

  if (pipeline.is_consumer()) {
    take_registers();
    for (int tile = blockIdx.x; tile < tiles.count(); tile += gridDim.x) {
      int2 corner = tiles.corner(tile);
      int row = corner.y + threadIdx.x / 32 * 16 + threadIdx.x % 32 / 4;
      auto scales_of = [&](int slab) {
        Scales scales;
#pragma unroll
        for (int i = 0; i < 2; ++i) {
          scales.rows[i] = a_scales[BLOCKS ? slab * m + min(row + 8 * i, m - 1) : 0];
          scales.halves[i] = b_scales[BLOCKS ? min(corner.x + 128 * i, n - 1) / 128 * slabs + slab : 0];
        }
        return scales;
      };
      Sums sums = {};
      Scales coming = scales_of(0);
      for (int slab = 0; slab < slabs; ++slab) {
        // A slab ahead, since they take longer to arrive than its products do.
        Scales scales = coming;
        coming = scales_of(min(slab + 1, slabs - 1));
        const Stage<Fp8>& stage = pipeline.next();
        // The registers have room for half a tile beside the sums.
#pragma unroll
        for (int half = 0; half < 2; ++half) {
          float part[16][4];
          begin_products();
#pragma unroll
          for (int step = 0; step < STEPS; ++step) {
            wgmma_64x128x32(part, describe(stage.a[64 * pipeline.group], step), describe(stage.b[128 * half], step),
                            step > 0);
          }
          commit_products();
          wait_for_products<0>();
          pin(part);
          if (half == 1) pipeline.release();
#pragma unroll
          for (int i = 0; i < 64; ++i)
            sums[16 * half + i / 4][i % 4] += part[i / 4][i % 4] * (scales.rows[i % 4 / 2] * scales.halves[half]);
          pin(sums);
        }
      }
      pipeline.write(sums, c, corner);
    }
    pipeline.finish();
  } else {
    give_up_registers();
    if (threadIdx.x != PRODUCER) return;
    for (int tile = blockIdx.x; tile < tiles.count(); tile += gridDim.x)
      pipeline.load(a, b, tiles.corner(tile), 0, slabs);
  }
}

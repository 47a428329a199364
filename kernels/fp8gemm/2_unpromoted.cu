// A warpgroup waits for each part before it adds it up, and gives the tensor cores nothing meanwhile.
// With one scale for each tensor, the whole sum can stay in the tensor cores, at a cost in accuracy.
// Instructions should fall, and the tensor pipe's busy share rise.

#include <cuda_fp8.h>

#include "../hgemm/pipeline.cuh"
#include "../hgemm/tile_order.cuh"

using Fp8 = __nv_fp8_e4m3;

__global__ void __launch_bounds__(THREADS, 1)
    fp8gemm_unpromoted(const __grid_constant__ TensorMap c, const __grid_constant__ TensorMap a,
                       const __grid_constant__ TensorMap b, const float* __restrict__ a_scale,
                       const float* __restrict__ b_scale, int m, int n, int k) {
  Pipeline<Fp8> pipeline;
  TileOrder<TILE_ROWS, TILE_COLUMNS> tiles(m, n);
  int slabs = (k + DEPTH<Fp8> - 1) / DEPTH<Fp8>;

  if (pipeline.is_consumer()) {
    float scale = *a_scale * *b_scale;
    Sums sums = {};
    for (int tile = blockIdx.x; tile < tiles.count(); tile += gridDim.x) {
      pipeline.multiply(sums, slabs);
#pragma unroll
      for (int i = 0; i < 128; ++i) sums[i / 4][i % 4] *= scale;
      pipeline.write(sums, c, tiles.corner(tile));
    }
  } else if (threadIdx.x == PRODUCER) {
    for (int tile = blockIdx.x; tile < tiles.count(); tile += gridDim.x)
      pipeline.load(a, b, tiles.corner(tile), 0, slabs);
  }
  pipeline.finish();
}

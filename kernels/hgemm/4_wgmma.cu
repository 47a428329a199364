// mma.sync takes every operand through registers, and cannot reach the full rate of Hopper's tensor cores.
// wgmma reads them from shared memory, where one thread puts them by TMA (pipeline.cuh). A block stays on its
// SM and loads its next tile while it writes the last. Instructions should fall and the tensor pipe fill.

#include "pipeline.cuh"
#include "tile_order.cuh"

__global__ void __launch_bounds__(THREADS, 1)
    hgemm_wgmma(const __grid_constant__ TensorMap c, const __grid_constant__ TensorMap a,
                const __grid_constant__ TensorMap b, int m, int n, int k) {
  Pipeline<1> pipeline;
  TileOrder<TILE_ROWS, TILE_COLUMNS> tiles(m, n);
  int slabs = (k + DEPTH - 1) / DEPTH;

  if (pipeline.is_consumer()) {
    Sums sums = {};
    for (int tile = blockIdx.x; tile < tiles.count(); tile += gridDim.x) {
      int2 corner = tiles.corner(tile);
      pipeline.multiply(sums, slabs);
      pipeline.write<false>(sums, [&](const void* square, int row, int column) {
        store_box(c, square, corner.x + column, corner.y + row);
      });
    }
  } else if (threadIdx.x == PRODUCER) {
    for (int tile = blockIdx.x; tile < tiles.count(); tile += gridDim.x) {
      int2 corner = tiles.corner(tile);
      for (int slab = 0; slab < slabs; ++slab) {
        pipeline.fill([&](Stage& stage, Barrier& full) {
          load_box(stage.a, a, full, slab * DEPTH, corner.y);
          load_box(stage.b, b, full, slab * DEPTH, corner.x);
        });
      }
    }
  }
  pipeline.finish();
}

// An SM has room for one block, so its tensor cores rest while that block starts, fills its stages and writes.
// A block now stays on its SM, and loads its next tile while it writes the last.
// The tensor pipe's busy share should rise, the more so the smaller k is.

#include "pipeline.cuh"
#include "tile_order.cuh"

__global__ void __launch_bounds__(THREADS, 1)
    hgemm_persistent(const __grid_constant__ TensorMap c, const __grid_constant__ TensorMap a,
                     const __grid_constant__ TensorMap b, int m, int n, int k) {
  Pipeline<__half> pipeline;
  TileOrder<TILE_ROWS, TILE_COLUMNS> tiles(m, n);
  int slabs = (k + DEPTH<__half> - 1) / DEPTH<__half>;

  if (pipeline.is_consumer()) {
    Sums sums = {};
    for (int tile = blockIdx.x; tile < tiles.count(); tile += gridDim.x) {
      pipeline.multiply(sums, slabs);
      pipeline.write(sums, c, tiles.corner(tile));
    }
  } else if (threadIdx.x == PRODUCER) {
    for (int tile = blockIdx.x; tile < tiles.count(); tile += gridDim.x)
      pipeline.load(a, b, tiles.corner(tile), 0, slabs);
  }
  pipeline.finish();
}

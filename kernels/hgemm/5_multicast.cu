// Each block fetches a slab of b that its neighbour fetches too.
// Two blocks now form a cluster on tiles one above the other. Each loads half of that slab, and TMA delivers it to
// both. Requests to L2 should fall. On an H100 they do not set the time, so this rung gains nothing.

#include "pipeline.cuh"
#include "tile_order.cuh"

constexpr int PAIR = 2, BOTH = 0b11;

__global__ void __launch_bounds__(THREADS, 1)
    hgemm_multicast(const __grid_constant__ TensorMap c, const __grid_constant__ TensorMap a,
                    const __grid_constant__ TensorMap b, int m, int n, int k) {
  Pipeline<PAIR> pipeline;
  // A pair goes through its tiles together, even where the lower block's rows lie outside the matrix.
  TileOrder<PAIR * TILE_ROWS, TILE_COLUMNS> tiles(m, n);
  int slabs = (k + DEPTH - 1) / DEPTH, rank = blockIdx.x % PAIR;
  int own_rows = rank * TILE_ROWS, own_half = rank * TILE_COLUMNS / PAIR;

  if (pipeline.is_consumer()) {
    Sums sums = {};
    for (int tile = blockIdx.x / PAIR; tile < tiles.count(); tile += gridDim.x / PAIR) {
      int2 corner = tiles.corner(tile);
      pipeline.multiply(sums, slabs);
      pipeline.write<false>(sums, [&](const void* square, int row, int column) {
        store_box(c, square, corner.x + column, corner.y + own_rows + row);
      });
    }
  } else if (threadIdx.x == PRODUCER) {
    for (int tile = blockIdx.x / PAIR; tile < tiles.count(); tile += gridDim.x / PAIR) {
      int2 corner = tiles.corner(tile);
      for (int slab = 0; slab < slabs; ++slab) {
        pipeline.fill([&](Stage& stage, Barrier& full) {
          load_box(stage.a, a, full, slab * DEPTH, corner.y + own_rows);
          multicast_box(stage.b[own_half], b, full, slab * DEPTH, corner.x + own_half, BOTH);
        });
      }
    }
  }
  pipeline.finish();
}

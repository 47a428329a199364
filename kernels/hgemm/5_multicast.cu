// Each block fetches a slab of b that its neighbour fetches too.
// Two blocks now form a cluster on tiles one above the other. Each loads half of that slab, and TMA delivers it to
// both. Requests to L2 should fall. On an H100 they do not set the time, so the later rungs go without it.

#include "pipeline.cuh"
#include "tile_order.cuh"

constexpr int PAIR = 2, BOTH = 0b11;

__global__ void __launch_bounds__(THREADS, 1)
    hgemm_multicast(const __grid_constant__ TensorMap c, const __grid_constant__ TensorMap a,
                    const __grid_constant__ TensorMap b, int m, int n, int k) {
  Pipeline<__half, PAIR> pipeline;
  // The lower block takes part even where its rows lie outside the matrix.
  int2 corner = TileOrder<PAIR * TILE_ROWS, TILE_COLUMNS>(m, n).corner(blockIdx.x / PAIR);
  int slabs = (k + DEPTH<__half> - 1) / DEPTH<__half>, rank = blockIdx.x % PAIR, half = rank * TILE_COLUMNS / PAIR;
  corner.y += rank * TILE_ROWS;

  if (pipeline.is_consumer()) {
    Sums sums;  // the first product clears them; zeros written here would make ptxas serialise the products
    pipeline.multiply(sums, slabs);
    pipeline.write(sums, c, corner);
  } else if (threadIdx.x == PRODUCER) {
    for (int slab = 0; slab < slabs; ++slab) {
      pipeline.fill([&](Stage<__half>& stage, Barrier& full) {
        load_box(stage.a, a, full, slab * DEPTH<__half>, corner.y);
        multicast_box(stage.b[half], b, full, slab * DEPTH<__half>, corner.x + half, BOTH);
      });
    }
  }
  pipeline.finish();
}

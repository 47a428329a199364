// mma.sync takes every operand through registers, and cannot reach the full rate of Hopper's tensor cores.
// wgmma reads them from shared memory, where one thread puts them by TMA (pipeline.cuh).
// Instructions should fall and the tensor pipe fill.

#include "pipeline.cuh"
#include "tile_order.cuh"

__global__ void __launch_bounds__(THREADS, 1)
    hgemm_wgmma(const __grid_constant__ TensorMap c, const __grid_constant__ TensorMap a,
                const __grid_constant__ TensorMap b, int m, int n, int k) {
  Pipeline<__half> pipeline;
  int2 corner = TileOrder<TILE_ROWS, TILE_COLUMNS>(m, n).corner(blockIdx.x);
  int slabs = (k + DEPTH<__half> - 1) / DEPTH<__half>;

  if (pipeline.is_consumer()) {
    Sums sums;  // the first product clears them; zeros written here would make ptxas serialise the products
    pipeline.multiply(sums, slabs);
    pipeline.write(sums, c, corner);
  } else if (threadIdx.x == PRODUCER) {
    pipeline.load(a, b, corner, 0, slabs);
  }
  pipeline.finish();
}

// Where the tiles do not fill their last wave, most SMs wait for a few.
// The blocks now share the last tiles' slabs out evenly, and one that ends within a tile hands its sums on.
// The busiest SM's cycles should fall to the average. That wins at `--size awkward`, and costs where waves are full.

#include "pipeline.cuh"
#include "tile_order.cuh"

// Some slabs of a tile.
struct Piece {
  int tile, first, end;
};

// A block's pieces: its whole tiles, then its share of the last two waves, backwards. So it starts with the sums that
// another block needs, and all blocks stay at nearly the same depth, where they find each other's slabs in L2.
class Schedule {
  int tiles, slabs, whole, tile = blockIdx.x, left;

 public:
  __device__ Schedule(int tiles, int slabs)
      : tiles(tiles), slabs(slabs), whole(max(tiles / int(gridDim.x) - 1, 0) * gridDim.x), left(start(blockIdx.x + 1)) {}

  // Of a block's share, in slabs from the first shared tile.
  __device__ int start(int block) const { return (long long)(tiles - whole) * slabs * block / gridDim.x; }

  __device__ bool next(Piece& piece) {
    if (tile < whole) {
      piece = {tile, 0, slabs};
      tile += gridDim.x;
      return true;
    }
    int own = left - start(blockIdx.x), end = (left - 1) % slabs + 1;
    if (own == 0) return false;
    piece = {whole + (left - 1) / slabs, max(end - own, 0), end};
    left -= piece.end - piece.first;
    return true;
  }
};

// A warp's sums on their way to the same warp of a later block.
struct Handover {
  float4 sums[TILE_COLUMNS / 8][32];
  alignas(16) int ready;

  __device__ void give(const Sums& own) {
#pragma unroll
    for (int i = 0; i < TILE_COLUMNS / 8; ++i)
      __stcg(&sums[i][threadIdx.x % 32], {own[i][0], own[i][1], own[i][2], own[i][3]});
    __syncwarp();
    if (threadIdx.x % 32 == 0) asm volatile("st.release.gpu.global.b32 [%0], 1;" ::"l"(&ready) : "memory");
  }

  __device__ void add_to(Sums& own) {
    wait_until([&] {
      int seen;
      asm volatile("ld.acquire.gpu.global.b32 %0, [%1];" : "=r"(seen) : "l"(&ready) : "memory");
      return seen;
    });
    __syncwarp();
    if (threadIdx.x % 32 == 0) ready = 0;  // for the next launch
#pragma unroll
    for (int i = 0; i < TILE_COLUMNS / 8; ++i) {
      float4 given = __ldcg(&sums[i][threadIdx.x % 32]);
      own[i][0] += given.x, own[i][1] += given.y, own[i][2] += given.z, own[i][3] += given.w;
    }
  }
};

__global__ void __launch_bounds__(THREADS, 1)
    hgemm_stream_k(const __grid_constant__ TensorMap c, const __grid_constant__ TensorMap a,
                   const __grid_constant__ TensorMap b, int m, int n, int k, void* workspace) {
  Pipeline<__half> pipeline;
  TileOrder<TILE_ROWS, TILE_COLUMNS> tiles(m, n);
  int slabs = (k + DEPTH<__half> - 1) / DEPTH<__half>;
  Schedule schedule(tiles.count(), slabs);
  auto handovers = static_cast<Handover(*)[CONSUMERS / 32]>(workspace);

  if (pipeline.is_consumer()) {
    Sums sums = {};
    for (Piece piece; schedule.next(piece);) {
      pipeline.multiply(sums, piece.end - piece.first);
      if (piece.end < slabs) {
        handovers[blockIdx.x][threadIdx.x / 32].give(sums);
        continue;
      }
      for (int block = blockIdx.x - 1, missing = piece.first; missing > 0; --block) {
        int share = schedule.start(block + 1) - schedule.start(block);
        if (share > 0) handovers[block][threadIdx.x / 32].add_to(sums);
        missing -= share;
      }
      pipeline.write(sums, c, tiles.corner(piece.tile));
    }
  } else if (threadIdx.x == PRODUCER) {
    for (Piece piece; schedule.next(piece);) pipeline.load(a, b, tiles.corner(piece.tile), piece.first, piece.end);
  }
  pipeline.finish();
}

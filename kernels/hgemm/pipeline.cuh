// A ring of stages in shared memory. One thread fills them by TMA, and two warpgroups multiply them into
// a tile of 128 x 256. Both sides must go through the same number of stages.
#pragma once

#include "hopper.cuh"

constexpr int TILE_ROWS = 128, TILE_COLUMNS = 256, DEPTH = 64, STAGES = 4;
constexpr int GROUPS = 2, CONSUMERS = 128 * GROUPS, PRODUCER = CONSUMERS, THREADS = CONSUMERS + 32;
constexpr int SQUARE = 64;  // results leave in squares of this side

struct Stage {
  __half a[TILE_ROWS][DEPTH], b[TILE_COLUMNS][DEPTH];
};

struct SharedMemory {
  Stage stages[STAGES];
  __half squares[GROUPS][2][SQUARE][SQUARE];
  Barrier full[STAGES], empty[STAGES];
};
static_assert(sizeof(SharedMemory) == 224 * 1024 + 64, "the launch asks for this much");

// The shuffle tells the compiler that a warp agrees, so that it keeps descriptors in uniform registers.
__device__ inline int warpgroup() { return __shfl_sync(~0u, threadIdx.x / 128, 0); }

// BLOCKS is the size of the cluster, whose blocks write into each other's stages.
template <int BLOCKS>
class Pipeline {
  SharedMemory& shared;
  int group = warpgroup();
  unsigned turn = 0;  // stages that this thread has gone through

  __device__ static SharedMemory& dynamic_memory() {
    extern __shared__ __align__(1024) char memory[];
    return *reinterpret_cast<SharedMemory*>(memory);
  }

  __device__ void release(unsigned finished) {
    int lane = threadIdx.x % 32;
    if (lane >= BLOCKS) return;
    if constexpr (BLOCKS == 1) arrive(shared.empty[finished % STAGES]);
    else arrive_in_block(shared.empty[finished % STAGES], lane);
  }

 public:
  __device__ Pipeline() : shared(dynamic_memory()) {
    if (threadIdx.x == 0) {
      for (int stage = 0; stage < STAGES; ++stage) {
        initialise(shared.full[stage], 1);
        initialise(shared.empty[stage], BLOCKS * CONSUMERS / 32);
      }
      publish_to_tma();
    }
    if constexpr (BLOCKS == 1) __syncthreads();
    else sync_cluster();
  }

  __device__ bool is_consumer() const { return group < GROUPS; }

  // `load(stage, barrier)` starts the copies that, with those of the cluster's other blocks, fill the stage.
  template <class Load>
  __device__ void fill(Load load) {
    int stage = turn % STAGES;
    // A new barrier counts as having ended an odd phase, so the first lap does not wait.
    wait_for_phase(shared.empty[stage], (turn / STAGES + 1) % 2);
    arrive_expecting(shared.full[stage], sizeof(Stage));
    load(shared.stages[stage], shared.full[stage]);
    ++turn;
  }

  // Sets the sums to the product of the next `slabs` stages, of which there is at least one.
  __device__ void multiply(Sums& sums, int slabs) {
    for (int slab = 0; slab < slabs; ++slab, ++turn) {
      const Stage& stage = shared.stages[turn % STAGES];
      wait_for_phase(shared.full[turn % STAGES], turn / STAGES % 2);
      begin_products();
#pragma unroll
      for (int step = 0; step < DEPTH / 16; ++step) {
        wgmma_64x256x16(sums, describe(stage.a[group * 64], step), describe(stage.b, step), slab > 0 || step > 0);
      }
      commit_products();
      // This slab's products stay in flight, so the tensor cores have work while the next is issued.
      wait_for_earlier_products();
      if (slab > 0) release(turn - 1);
    }
    wait_for_sums(sums);
    release(turn - 1);
  }

  // Rounds the sums into squares, transposed if TURNED. `store(square, row, column)` starts the copy of
  // the square that has this corner in the tile.
  template <bool TURNED, class Store>
  __device__ void write(const Sums& sums, Store store) {
    unsigned warp = threadIdx.x / 32 % 4, lane = threadIdx.x % 32;
    bool leads = threadIdx.x % 128 == 0;
#pragma unroll
    for (int index = 0; index < TILE_COLUMNS / SQUARE; ++index) {
      const void* square = shared.squares[group][index % 2];
      if (leads) wait_for_stores<1>();
      sync_warpgroup(group);
#pragma unroll
      for (int step = 0; step < SQUARE / 16; ++step) {
        const float *left = sums[8 * index + 2 * step], *right = sums[8 * index + 2 * step + 1];
        unsigned quarters[4] = {round_pair(left[0], left[1]), round_pair(left[2], left[3]),
                                round_pair(right[0], right[1]), round_pair(right[2], right[3])};
        unsigned rows = shared_address(square) + (TURNED ? step : warp) * 16 * 128;
        if constexpr (TURNED) store_quarters_turned(rows + stepped(quarters_across<128>(lane), warp), quarters);
        else store_quarters(rows + stepped(quarters_down<128>(lane), step), quarters);
      }
      publish_to_tma();
      sync_warpgroup(group);
      if (leads) {
        store(square, group * SQUARE, index * SQUARE);
        commit_stores();
      }
    }
  }

  // Shared memory must outlive the stores that read it, and the arrivals from other blocks.
  __device__ void finish() {
    wait_for_stores<0>();
    if constexpr (BLOCKS > 1) sync_cluster();
  }
};

// One thread fills stages by TMA, and two warpgroups multiply them into a tile of 128 x 256, each 64 rows of it.
// Both sides must go through the same number of stages.
#pragma once

#include "ring.cuh"

constexpr int TILE_ROWS = 128, TILE_COLUMNS = 256, THREADS = CONSUMERS + 32;
constexpr int SQUARE = 64;  // results leave in squares of this side
using Sums = float[TILE_COLUMNS / 8][4];

// A slab is as deep as a swizzled row is long. One wgmma takes a quarter of that.
template <class T>
constexpr int DEPTH = 128 / sizeof(T);
constexpr int STEPS = 4;

template <class T>
struct Stage {
  T a[TILE_ROWS][DEPTH<T>], b[TILE_COLUMNS][DEPTH<T>];
};

template <class T>
__device__ void wgmma_64x256(Sums& sums, unsigned long long a, unsigned long long b, bool accumulate) {
  if constexpr (sizeof(T) == 2) {
    asm volatile("{ .reg .pred p; setp.ne.b32 p, %130, 0; wgmma.mma_async.sync.aligned.m64n256k16.f32.f16.f16 "
                 PLACES_128 ", %128, %129, p, 1, 1, 0, 0; }"
                 : SUMS_64(0), SUMS_64(16) : "l"(a), "l"(b), "r"(int(accumulate)));
  } else {
    asm volatile("{ .reg .pred p; setp.ne.b32 p, %130, 0; wgmma.mma_async.sync.aligned.m64n256k32.f32.e4m3.e4m3 "
                 PLACES_128 ", %128, %129, p, 1, 1; }"
                 : SUMS_64(0), SUMS_64(16) : "l"(a), "l"(b), "r"(int(accumulate)));
  }
}

// T is __half or __nv_fp8_e4m3, and BLOCKS the size of the cluster.
template <class T, int BLOCKS = 1>
class Pipeline {
  struct SharedMemory {
    Ring<Stage<T>, 4, BLOCKS> ring;
    __half squares[GROUPS][2][SQUARE][SQUARE];
  };
  static_assert(sizeof(SharedMemory) == 225 * 1024, "the launch asks for this much");

  SharedMemory& shared = dynamic_memory<SharedMemory>();
  unsigned turn = 0;  // stages that this thread has gone through

 public:
  const int group = warpgroup();

  __device__ Pipeline() {
    if (threadIdx.x == 0) shared.ring.prepare();
    if constexpr (BLOCKS == 1) __syncthreads();
    else sync_cluster();
  }

  __device__ bool is_consumer() const { return group < GROUPS; }

  template <class Load>
  __device__ void fill(Load load) {
    shared.ring.fill(turn++, load);
  }

  // The slabs from `first` to before `end`, for the tile of a @ b.T that has this corner.
  __device__ void load(const TensorMap& a, const TensorMap& b, int2 corner, int first, int end) {
    for (int slab = first; slab < end; ++slab) {
      fill([&](Stage<T>& stage, Barrier& full) {
        load_box(stage.a, a, full, slab * DEPTH<T>, corner.y);
        load_box(stage.b, b, full, slab * DEPTH<T>, corner.x);
      });
    }
  }

  __device__ const Stage<T>& next() { return shared.ring.wait(turn++); }

  // The stage that `next` gave last, or that many before it.
  __device__ void release(int earlier = 0) { shared.ring.release(turn - 1 - earlier); }

  // Sets the sums to the product of the next `slabs` stages, of which there is at least one.
  __device__ void multiply(Sums& sums, int slabs) {
    for (int slab = 0; slab < slabs; ++slab) {
      const Stage<T>& stage = next();
      begin_products();
#pragma unroll
      for (int step = 0; step < STEPS; ++step)
        wgmma_64x256<T>(sums, describe(stage.a[group * 64], step), describe(stage.b, step), slab > 0 || step > 0);
      commit_products();
      // This slab's products stay in flight, so the tensor cores have work while the next is issued.
      wait_for_products<1>();
      if (slab > 0) release(1);
    }
    wait_for_products<0>();
    pin(sums);
    release();
  }

  // Rounds the sums into squares, transposed if TURNED. `store(square, row, column)` starts the copy of
  // the square that has this corner in the tile.
  template <bool TURNED, class Store>
  __device__ void write(const Sums& sums, Store store) {
    bool leads = threadIdx.x % 128 == 0;
#pragma unroll
    for (int index = 0; index < TILE_COLUMNS / SQUARE; ++index) {
      const void* square = shared.squares[group][index % 2];
      if (leads) wait_for_stores<1>();
      sync_warpgroup(group);
      stage_square<TURNED>(square, sums + 8 * index);
      sync_warpgroup(group);
      if (leads) {
        store(square, group * SQUARE, index * SQUARE);
        commit_stores();
      }
    }
  }

  __device__ void write(const Sums& sums, const TensorMap& c, int2 corner) {
    write<false>(sums, [&](const void* square, int row, int column) {
      store_box(c, square, corner.x + column, corner.y + row);
    });
  }

  // Shared memory must outlive the stores that read it, and the arrivals from other blocks.
  __device__ void finish() {
    wait_for_stores<0>();
    if constexpr (BLOCKS > 1) sync_cluster();
  }
};

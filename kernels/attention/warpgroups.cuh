// A block takes 128 queries, 64 for each of two warpgroups, and goes through the keys 128 at a time. It starts with
// the last of them, which alone need a mask. HEAD is the width of a head, 64 or 128.
#pragma once

#include "../hgemm/ring.cuh"
#include "problem.cuh"

constexpr int THREADS = CONSUMERS + 128, TILE = 128, STAGES = 3, SLABS = HEAD / 64;
constexpr float HEAD_SCALE = HEAD == WIDTH ? SCALE : SCALE * 1.4142135623730951f;

// A swizzled row has at most 128 bytes, so a wide head lies in two slabs.
struct Tile {
  __half slabs[SLABS][TILE][64];
};

struct SharedMemory {
  Ring<Tile, 1> q;
  Ring<Tile, STAGES> k, v;
};

struct Block {
  SharedMemory& shared = dynamic_memory<SharedMemory>();
  int first_query = (gridDim.x - 1 - blockIdx.x) * TILE;  // under a causal mask, the longest start first
  int turns;

  __device__ Block(int length, bool causal)
      : turns((keys_seen(first_query + TILE - 1, length, causal) + TILE - 1) / TILE) {
    if (threadIdx.x == 0) shared.q.prepare(), shared.k.prepare(), shared.v.prepare();
    __syncthreads();
  }

  __device__ int first_key(int turn) const { return (turns - 1 - turn) * TILE; }

  __device__ void load_queries(const TensorMap& q) { load(shared.q, q, 0, first_query); }

  __device__ void load_keys_and_values(const TensorMap& k, const TensorMap& v, int turn) {
    load(shared.k, k, turn, first_key(turn));
    load(shared.v, v, turn, first_key(turn));
  }

 private:
  template <class Stages>
  __device__ static void load(Stages& ring, const TensorMap& map, int turn, int row) {
    ring.fill(turn, [&](Tile& tile, Barrier& full) {
      for (int slab = 0; slab < SLABS; ++slab)
        load_box(tile.slabs[slab], map, full, 64 * slab, row, blockIdx.y, blockIdx.z);
    });
  }
};

__device__ inline void wgmma_64x128x16(float (&sums)[16][4], unsigned long long a, unsigned long long b,
                                       bool accumulate) {
  asm volatile("{ .reg .pred p; setp.ne.b32 p, %66, 0; wgmma.mma_async.sync.aligned.m64n128k16.f32.f16.f16 " PLACES_64
               ", %64, %65, p, 1, 1, 0, 0; }"
               : SUMS_64(0) : "l"(a), "l"(b), "r"(int(accumulate)));
}

// These take `a` from registers, and `b` as it lies in memory, with its rows along the sum.
__device__ inline void wgmma_turned(float (&sums)[16][4], const unsigned (&a)[4], unsigned long long b) {
  asm volatile("wgmma.mma_async.sync.aligned.m64n128k16.f32.f16.f16 " PLACES_64
               ", {%64, %65, %66, %67}, %68, 1, 1, 1, 1;"
               : SUMS_64(0) : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b));
}

__device__ inline void wgmma_turned(float (&sums)[8][4], const unsigned (&a)[4], unsigned long long b) {
  asm volatile("wgmma.mma_async.sync.aligned.m64n64k16.f32.f16.f16 " PLACES_32
               ", {%32, %33, %34, %35}, %36, 1, 1, 1, 1;"
               : SUMS_32(0) : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b));
}

// A warpgroup's queries. A lane has parts of two rows: lane / 4 of its warp's 16, and the one eight below.
class Queries {
  int group = warpgroup(), first_query;
  Tile& q;
  float scores[TILE / 8][4], out[HEAD / 8][4] = {};
  unsigned weights[TILE / 16][4];
  float most[2] = {minus_infinity(), minus_infinity()}, total[2] = {}, shrink[2];

 public:
  __device__ Queries(Block& block) : first_query(block.first_query + 64 * group), q(block.shared.q.wait(0)) {}

  __device__ void start_scores(const Tile& k) {
    begin_products();
#pragma unroll
    for (int step = 0; step < HEAD / 16; ++step) {
      wgmma_64x128x16(scores, describe(q.slabs[step / 4][64 * group], step % 4), describe(k.slabs[step / 4], step % 4),
                      step > 0);
    }
    commit_products();
  }

  // PENDING is the number of products that were started after these.
  template <int PENDING>
  __device__ void wait_for_scores() {
    wait_for_products<PENDING>();
    pin(scores);
  }

  __device__ void mask(int first_key, int length, bool causal) {
    int lane = threadIdx.x % 32, query = first_query + threadIdx.x / 32 % 4 * 16 + lane / 4;
#pragma unroll
    for (int row = 0; row < 2; ++row) {
      int seen = keys_seen(query + 8 * row, length, causal) - first_key - lane % 4 * 2;
#pragma unroll
      for (int i = 0; i < TILE / 4; ++i) {
        if (i / 2 * 8 + i % 2 >= seen) scores[i / 2][2 * row + i % 2] = minus_infinity();
      }
    }
  }

  // It touches neither the weights nor the output, so their product may still be running.
  __device__ void softmax() {
#pragma unroll
    for (int row = 0; row < 2; ++row) {
      float top = most[row], sum = 0;
#pragma unroll
      for (int i = 0; i < TILE / 4; ++i) top = fmaxf(top, scores[i / 2][2 * row + i % 2]);
      top = lanes_maximum<4>(top);
      shrink[row] = power_of_two((most[row] - top) * HEAD_SCALE);
#pragma unroll
      for (int i = 0; i < TILE / 4; ++i) {
        float& score = scores[i / 2][2 * row + i % 2];
        sum += score = power_of_two(score * HEAD_SCALE - top * HEAD_SCALE);
      }
      most[row] = top, total[row] = total[row] * shrink[row] + sum;
    }
    pin(scores);
  }

  // Brings the output to the new maximum, and rounds the scores into the next product's first operand.
  __device__ void prepare_weights() {
#pragma unroll
    for (int i = 0; i < HEAD / 2; ++i) out[i / 4][i % 4] *= shrink[i % 4 / 2];
    pin(out);
#pragma unroll
    for (int i = 0; i < TILE / 4; ++i) {
      weights[i / 4][i % 4] = round_pair(scores[i / 2][i % 2 * 2], scores[i / 2][i % 2 * 2 + 1]);
      asm volatile("" : "+r"(weights[i / 4][i % 4])::"memory");
    }
  }

  __device__ void start_output(const Tile& v) {
    constexpr unsigned long long SLABS_APART = sizeof(v.slabs[0]) / 16 << 16;
    begin_products();
#pragma unroll
    for (int step = 0; step < TILE / 16; ++step)
      wgmma_turned(out, weights[step], describe(v.slabs[0][16 * step], 0) | SLABS_APART);
    commit_products();
  }

  __device__ void wait_for_output() {
    wait_for_products<0>();
    pin(out);
  }

  // Through the place of its own queries, which it has finished with.
  __device__ void write(const TensorMap& map) {
    float share[2] = {1 / lanes_sum<4>(total[0]), 1 / lanes_sum<4>(total[1])};
#pragma unroll
    for (int i = 0; i < HEAD / 2; ++i) out[i / 4][i % 4] *= share[i % 4 / 2];
    sync_warpgroup(group);
#pragma unroll
    for (int slab = 0; slab < SLABS; ++slab) stage_square(q.slabs[slab][64 * group], out + 8 * slab);
    sync_warpgroup(group);
    if (threadIdx.x % 128 > 0) return;
    for (int slab = 0; slab < SLABS; ++slab)
      store_box(map, q.slabs[slab][64 * group], 64 * slab, first_query, blockIdx.y, blockIdx.z);
    commit_stores();
    wait_for_stores<0>();
  }
};

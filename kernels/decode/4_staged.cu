// A warp has no loads in flight while it computes, and its registers leave room for only twelve warps on an SM.
// cp.async now keeps each lane's next two turns on their way, into shared memory of its own.
// Long-scoreboard stalls should fall, and DRAM throughput rise to the roof.

#include "../hgemm/mma.cuh"
#include "split.cuh"

#ifndef STAGES
#define STAGES 3
#endif

// Each turn is fetched once, in order.
struct Staged : Stretch {
  __device__ Staged(Stretch stretch) : Stretch(stretch) {
    for (int turn = 0; turn < STAGES - 1; ++turn) request(begin + turn * STRIDE + threadIdx.x / LANES * AT_ONCE);
  }

  __device__ Tokens fetch(int first) const {
    request(first + (STAGES - 1) * STRIDE);
    wait_for_copies<STAGES - 1>();
    Tokens tokens;
#pragma unroll
    for (int t = 0; t < AT_ONCE; ++t) {
      tokens.keys[t] = load_eight(place(first, 2 * t));
      tokens.values[t] = load_eight(place(first, 2 * t + 1));
    }
    return tokens;
  }

 private:
  __device__ static __half* place(unsigned first, int index) {
    extern __shared__ __align__(16) __half stages[][2 * AT_ONCE][BLOCK][8];
    return stages[first / STRIDE % STAGES][index][threadIdx.x];
  }

  __device__ void request(int first) const {
    size_t at = offset(first);
#pragma unroll
    for (int t = 0; t < AT_ONCE; ++t) {
      copy_async(shared_address(place(first, 2 * t)), keys + at + t * WIDTH, first + t < end);
      copy_async(shared_address(place(first, 2 * t + 1)), values + at + t * WIDTH, first + t < end);
    }
    commit_copies();
  }
};

__global__ void __launch_bounds__(BLOCK, 3)
    decode_staged(float* partial, const __half* q, const __half* keys, const __half* values, const int* pages,
                  const int* lengths, int most_pages, int heads, int split) {
  in_parts(partial, q, keys, values, pages, lengths, most_pages, heads, split,
           [](auto queries, Stretch stretch, auto finish) { attend<GROUP>(queries, Staged(stretch), finish); });
}

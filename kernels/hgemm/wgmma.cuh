// Products by a whole warpgroup, which run while its threads go on.
#pragma once

#include "hopper.cuh"

// The shuffle tells the compiler that a warp agrees, so that it keeps descriptors in uniform registers.
__device__ inline int warpgroup() { return __shfl_sync(~0u, threadIdx.x / 128, 0); }

// Describes 32 bytes of each row of a tile whose rows are 128 swizzled bytes and which starts on 1024 bytes.
__device__ inline unsigned long long describe(const void* tile, int step) {
  constexpr unsigned long long SWIZZLE_128 = 1ull << 62, EIGHT_ROWS_APART = 1024ull / 16 << 32;
  return SWIZZLE_128 | EIGHT_ROWS_APART | (shared_address(tile) % (1 << 18) / 16 + 2 * step);
}

__device__ inline void begin_products() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }

__device__ inline void commit_products() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

template <int PENDING>
__device__ void wait_for_products() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(PENDING) : "memory");
}

// The compiler does not know when wgmma uses its registers. This keeps their other uses on their side of it.
template <int COUNT>
__device__ void pin(float (&sums)[COUNT][4]) {
#pragma unroll
  for (int i = 0; i < 4 * COUNT; ++i) asm volatile("" : "+f"(sums[i / 4][i % 4])::"memory");
}

// Rounds 64 columns of a warpgroup's sums into a swizzled square for TMA to store, transposed if TURNED.
// Each warp has 16 rows of the sums, laid out as results of mma_16x8x16.
template <bool TURNED = false>
__device__ void stage_square(const void* square, const float (*sums)[4]) {
  unsigned warp = threadIdx.x / 32 % 4, lane = threadIdx.x % 32;
#pragma unroll
  for (int step = 0; step < 4; ++step) {
    const float *left = sums[2 * step], *right = sums[2 * step + 1];
    unsigned quarters[4] = {round_pair(left[0], left[1]), round_pair(left[2], left[3]), round_pair(right[0], right[1]),
                            round_pair(right[2], right[3])};
    unsigned rows = shared_address(square) + (TURNED ? step : warp) * 16 * 128;
    if constexpr (TURNED) store_quarters_turned(rows + stepped(quarters_across<128>(lane), warp), quarters);
    else store_quarters(rows + stepped(quarters_down<128>(lane), step), quarters);
  }
  publish_to_tma();
}

// The operands of a wgmma's sums, and their places in its text.
#define SUMS_4(j) "+f"(sums[j][0]), "+f"(sums[j][1]), "+f"(sums[j][2]), "+f"(sums[j][3])
#define SUMS_16(j) SUMS_4(j), SUMS_4(j + 1), SUMS_4(j + 2), SUMS_4(j + 3)
#define SUMS_32(j) SUMS_16(j), SUMS_16(j + 4)
#define SUMS_64(j) SUMS_32(j), SUMS_32(j + 8)
#define TEN(tens) \
  "%" #tens "0, %" #tens "1, %" #tens "2, %" #tens "3, %" #tens "4, " \
  "%" #tens "5, %" #tens "6, %" #tens "7, %" #tens "8, %" #tens "9, "
#define PLACES_32 "{" TEN() TEN(1) TEN(2) "%30, %31}"
#define PLACES_64 "{" TEN() TEN(1) TEN(2) TEN(3) TEN(4) TEN(5) "%60, %61, %62, %63}"
#define PLACES_128 \
  "{" TEN() TEN(1) TEN(2) TEN(3) TEN(4) TEN(5) TEN(6) TEN(7) TEN(8) TEN(9) TEN(10) TEN(11) \
  "%120, %121, %122, %123, %124, %125, %126, %127}"

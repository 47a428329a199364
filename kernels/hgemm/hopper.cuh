// The instructions of sm_90a: barriers that count bytes, TMA copies, and wgmma.
#pragma once

#include "mma.cuh"

struct alignas(64) TensorMap {
  unsigned long long opaque[16];
};

// A phase ends when all its arrivals and all the bytes that they announced are in.
using Barrier = unsigned long long;

__device__ inline void initialise(Barrier& barrier, int arrivals) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(shared_address(&barrier)), "r"(arrivals) : "memory");
}

__device__ inline void arrive(Barrier& barrier) {
  asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(shared_address(&barrier)) : "memory");
}

// At the same barrier in that block of the cluster.
__device__ inline void arrive_in_block(Barrier& barrier, int rank) {
  asm volatile("{ .reg .b32 remote; mapa.shared::cluster.u32 remote, %0, %1;"
               "  mbarrier.arrive.shared::cluster.b64 _, [remote]; }" ::"r"(shared_address(&barrier)), "r"(rank)
               : "memory");
}

__device__ inline void arrive_expecting(Barrier& barrier, int bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(shared_address(&barrier)), "r"(bytes)
               : "memory");
}

__device__ inline bool has_ended(Barrier& barrier, unsigned parity) {
  unsigned ended;
  asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }"
               : "=r"(ended) : "r"(shared_address(&barrier)), "r"(parity) : "memory");
  return ended;
}

// Several seconds. A box that does not match the bytes expected then fails the launch and frees the GPU.
constexpr long long LONGEST_WAIT_CYCLES = 1ll << 34;

__device__ inline void wait_for_phase(Barrier& barrier, unsigned parity) {
  if (has_ended(barrier, parity)) return;
  for (long long since = clock64(); !has_ended(barrier, parity);) {
    if (clock64() - since > LONGEST_WAIT_CYCLES) __trap();
  }
}

// Lets TMA see what this thread has written to shared memory.
__device__ inline void publish_to_tma() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

__device__ inline void sync_cluster() {
  asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
}

// Barrier 0 is that of __syncthreads.
__device__ inline void sync_warpgroup(int group) { asm volatile("bar.sync %0, 128;" ::"r"(group + 1) : "memory"); }

// Coordinates start with the innermost axis. What lies outside the tensor is read as zero and not written.
__device__ inline void load_box(void* to, const TensorMap& map, Barrier& barrier, int x, int y) {
  asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%3, %4}], [%2];"
               ::"r"(shared_address(to)), "l"(&map), "r"(shared_address(&barrier)), "r"(x), "r"(y) : "memory");
}

__device__ inline void load_box(void* to, const TensorMap& map, Barrier& barrier, int x, int y, int z, int w) {
  asm volatile("cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes "
               "[%0], [%1, {%3, %4, %5, %6}], [%2];"
               ::"r"(shared_address(to)), "l"(&map), "r"(shared_address(&barrier)), "r"(x), "r"(y), "r"(z), "r"(w)
               : "memory");
}

// To the same place, and counted at the same barrier, in each block whose bit is set.
__device__ inline void multicast_box(void* to, const TensorMap& map, Barrier& barrier, int x, int y,
                                     unsigned short blocks) {
  asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster "
               "[%0], [%1, {%3, %4}], [%2], %5;"
               ::"r"(shared_address(to)), "l"(&map), "r"(shared_address(&barrier)), "r"(x), "r"(y), "h"(blocks)
               : "memory");
}

__device__ inline void store_box(const TensorMap& map, const void* from, int x, int y) {
  asm volatile("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {%2, %3}], [%1];"
               ::"l"(&map), "r"(shared_address(from)), "r"(x), "r"(y) : "memory");
}

__device__ inline void store_box(const TensorMap& map, const void* from, int x, int y, int z, int w) {
  asm volatile("cp.async.bulk.tensor.4d.global.shared::cta.bulk_group [%0, {%2, %3, %4, %5}], [%1];"
               ::"l"(&map), "r"(shared_address(from)), "r"(x), "r"(y), "r"(z), "r"(w) : "memory");
}

__device__ inline void commit_stores() { asm volatile("cp.async.bulk.commit_group;" ::: "memory"); }

// Until they have read their shared memory.
template <int PENDING>
__device__ inline void wait_for_stores() {
  asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(PENDING) : "memory");
}

__device__ inline void store_quarters(unsigned to, const unsigned (&from)[4]) {
  asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};"
               ::"r"(to), "r"(from[0]), "r"(from[1]), "r"(from[2]), "r"(from[3]) : "memory");
}

__device__ inline void store_quarters_turned(unsigned to, const unsigned (&from)[4]) {
  asm volatile("stmatrix.sync.aligned.m8n8.x4.trans.shared.b16 [%0], {%1, %2, %3, %4};"
               ::"r"(to), "r"(from[0]), "r"(from[1]), "r"(from[2]), "r"(from[3]) : "memory");
}

// Describes 16 columns of a tile whose rows are 128 swizzled bytes and which starts on 1024 bytes.
__device__ inline unsigned long long describe(const void* tile, int step) {
  constexpr unsigned long long SWIZZLE_128 = 1ull << 62, EIGHT_ROWS_APART = 1024ull / 16 << 32;
  return SWIZZLE_128 | EIGHT_ROWS_APART | (shared_address(tile) % (1 << 18) / 16 + 2 * step);
}

// A warpgroup's 64 x 256 sums. Each warp has 16 rows, laid out as 32 results of mma_16x8x16.
using Sums = float[32][4];

#define FOUR(j) "+f"(sums[j][0]), "+f"(sums[j][1]), "+f"(sums[j][2]), "+f"(sums[j][3])
#define SIXTEEN(j) FOUR(j), FOUR(j + 1), FOUR(j + 2), FOUR(j + 3)
#define ALL_SUMS SIXTEEN(0), SIXTEEN(4), SIXTEEN(8), SIXTEEN(12), SIXTEEN(16), SIXTEEN(20), SIXTEEN(24), SIXTEEN(28)

__device__ inline void begin_products() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }

__device__ inline void wgmma_64x256x16(Sums& sums, unsigned long long a, unsigned long long b, bool accumulate) {
  asm volatile(
      "{ .reg .pred p; setp.ne.b32 p, %130, 0; wgmma.mma_async.sync.aligned.m64n256k16.f32.f16.f16 "
      "{%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15,"
      " %16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31,"
      " %32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47,"
      " %48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63,"
      " %64, %65, %66, %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, %79,"
      " %80, %81, %82, %83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95,"
      " %96, %97, %98, %99, %100, %101, %102, %103, %104, %105, %106, %107, %108, %109, %110, %111,"
      " %112, %113, %114, %115, %116, %117, %118, %119, %120, %121, %122, %123, %124, %125, %126, %127},"
      " %128, %129, p, 1, 1, 0, 0; }"
      : ALL_SUMS : "l"(a), "l"(b), "r"(int(accumulate)));
}

__device__ inline void commit_products() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

__device__ inline void wait_for_earlier_products() { asm volatile("wgmma.wait_group.sync.aligned 1;" ::: "memory"); }

// The sums are operands, or the compiler could read them before the wait.
__device__ inline void wait_for_sums(Sums& sums) {
  asm volatile("wgmma.wait_group.sync.aligned 0;" : ALL_SUMS : : "memory");
}

#undef ALL_SUMS
#undef SIXTEEN
#undef FOUR

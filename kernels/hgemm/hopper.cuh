// The instructions of sm_90a: barriers that count bytes, and TMA copies.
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

// It gives up by a null store. With a trap, ptxas holds every role to the launch's registers, despite setmaxnreg.
template <class Condition>
__device__ void wait_until(Condition holds) {
  if (holds()) return;
  for (long long since = clock64(); !holds();) {
    if (clock64() - since > LONGEST_WAIT_CYCLES) asm volatile("st.volatile.global.u32 [%0], 0;" ::"l"(0ull) : "memory");
  }
}

__device__ inline void wait_for_phase(Barrier& barrier, unsigned parity) {
  wait_until([&] { return has_ended(barrier, parity); });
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

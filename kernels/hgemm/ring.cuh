// Stages in shared memory, which one thread fills by TMA and two warpgroups consume.
#pragma once

#include "wgmma.cuh"

// The producer is the first thread past the consumers.
constexpr int GROUPS = 2, CONSUMERS = 128 * GROUPS, PRODUCER = CONSUMERS;

// A block of three warpgroups starts with 168 registers for each thread. Each role must be one branch of a single `if`.
__device__ inline void give_up_registers() { asm volatile("setmaxnreg.dec.sync.aligned.u32 40;"); }
__device__ inline void take_registers() { asm volatile("setmaxnreg.inc.sync.aligned.u32 232;"); }

template <class T>
__device__ T& dynamic_memory() {
  extern __shared__ __align__(1024) char memory[];
  return *reinterpret_cast<T*>(memory);
}

// Both sides count their turns from 0. BLOCKS is the size of the cluster, whose blocks write into each other's stages.
template <class Stage, int STAGES, int BLOCKS = 1>
struct alignas(1024) Ring {
  Stage stages[STAGES];
  Barrier full[STAGES], empty[STAGES];

  // One thread calls it, before a barrier of the block or the cluster.
  __device__ void prepare() {
    for (int stage = 0; stage < STAGES; ++stage)
      initialise(full[stage], 1), initialise(empty[stage], BLOCKS * CONSUMERS / 32);
    publish_to_tma();
  }

  // `load(stage, barrier)` starts the copies that, with those of the cluster's other blocks, fill the stage.
  template <class Load>
  __device__ void fill(unsigned turn, Load load) {
    // A new barrier counts as having ended an odd phase, so the first lap does not wait.
    wait_for_phase(empty[turn % STAGES], (turn / STAGES + 1) % 2);
    arrive_expecting(full[turn % STAGES], sizeof(Stage));
    load(stages[turn % STAGES], full[turn % STAGES]);
  }

  __device__ Stage& wait(unsigned turn) {
    wait_for_phase(full[turn % STAGES], turn / STAGES % 2);
    return stages[turn % STAGES];
  }

  __device__ void release(unsigned turn) {
    int lane = threadIdx.x % 32;
    if (lane >= BLOCKS) return;
    if constexpr (BLOCKS == 1) arrive(empty[turn % STAGES]);
    else arrive_in_block(empty[turn % STAGES], lane);
  }
};

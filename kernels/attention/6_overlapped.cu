// While a warpgroup works out its softmax, it gives the tensor cores nothing to do.
// It now starts the next tile's scores together with this tile's output, and the softmax runs under the second.
// The two warpgroups start theirs by turns. The tensor pipe's busy share should rise.

#include "warpgroups.cuh"

// Barriers 1 and 2 are those of sync_warpgroup.
__device__ void wait_for_turn(int group) { asm volatile("bar.sync %0, 256;" ::"r"(3 + group) : "memory"); }
__device__ void pass_turn(int group) { asm volatile("bar.arrive %0, 256;" ::"r"(4 - group) : "memory"); }

__global__ void __launch_bounds__(THREADS, 1)
    attention_overlapped(const __grid_constant__ TensorMap out, const __grid_constant__ TensorMap q,
                         const __grid_constant__ TensorMap k, const __grid_constant__ TensorMap v, int length,
                         int causal) {
  Block block(length, causal);
  if (warpgroup() == GROUPS) {
    give_up_registers();
    if (threadIdx.x != PRODUCER) return;
    block.load_queries(q);
    for (int turn = 0; turn < block.turns; ++turn) block.load_keys_and_values(k, v, turn);
  } else {
    take_registers();
    Queries queries(block);
    int group = warpgroup();
    if (group == 1) pass_turn(group);
    queries.start_scores(block.shared.k.wait(0));
    queries.wait_for_scores<0>();
    block.shared.k.release(0);
    queries.mask(block.first_key(0), length, causal);
    queries.softmax();
    queries.prepare_weights();
    const Tile* values = &block.shared.v.wait(0);
    for (int turn = 1; turn < block.turns; ++turn) {
      const Tile& keys = block.shared.k.wait(turn);
      wait_for_turn(group);
      queries.start_scores(keys);
      queries.start_output(*values);
      pass_turn(group);
      queries.wait_for_scores<1>();
      block.shared.k.release(turn);
      queries.softmax();
      // Here, since its branch keeps ptxas from moving the next wait ahead of the softmax.
      values = &block.shared.v.wait(turn);
      queries.wait_for_output();
      block.shared.v.release(turn - 1);
      queries.prepare_weights();
    }
    if (group == 0) wait_for_turn(group);
    queries.start_output(*values);
    queries.wait_for_output();
    queries.write(out);
  }
}

// The thread that starts the copies holds up its whole warpgroup while it does, and keeps only one tile ahead.
// A third warpgroup now does nothing else, and hands its registers to the other two.
// It gains little by itself, but the next rung needs those registers.

#include "warpgroups.cuh"

__global__ void __launch_bounds__(THREADS, 1)
    attention_producer(const __grid_constant__ TensorMap out, const __grid_constant__ TensorMap q,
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
    for (int turn = 0; turn < block.turns; ++turn) {
      queries.start_scores(block.shared.k.wait(turn));
      queries.wait_for_scores<0>();
      block.shared.k.release(turn);
      if (turn == 0) queries.mask(block.first_key(0), length, causal);
      queries.softmax();
      queries.prepare_weights();
      queries.start_output(block.shared.v.wait(turn));
      queries.wait_for_output();
      block.shared.v.release(turn);
    }
    queries.write(out);
  }
}

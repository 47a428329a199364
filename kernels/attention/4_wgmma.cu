// mma.sync reaches only part of Hopper's tensor rate, and every operand passes through registers on the way.
// Warpgroups now multiply with wgmma, straight from shared memory, which one of their threads fills by TMA.
// Instructions should fall, and the tensor pipe's busy share rise.

#include "warpgroups.cuh"

__global__ void __launch_bounds__(CONSUMERS, 1)
    attention_wgmma(const __grid_constant__ TensorMap out, const __grid_constant__ TensorMap q,
                    const __grid_constant__ TensorMap k, const __grid_constant__ TensorMap v, int length,
                    int causal) {
  Block block(length, causal);
  if (threadIdx.x == 0) block.load_queries(q), block.load_keys_and_values(k, v, 0);
  Queries queries(block);
  for (int turn = 0; turn < block.turns; ++turn) {
    if (threadIdx.x == 0 && turn + 1 < block.turns) block.load_keys_and_values(k, v, turn + 1);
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

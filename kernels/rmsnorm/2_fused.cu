// The sum goes to DRAM, and the second kernel reads it straight back.
// One kernel now keeps the row's sum in registers until its scale is known.
// Bytes read from DRAM should fall by a third.

#include "norm.cuh"

template <int WIDTH, int PACKS, int BLOCK>
__global__ void __launch_bounds__(BLOCK)
    add_rmsnorm(__nv_bfloat16* __restrict__ y, __nv_bfloat16* __restrict__ total, const __nv_bfloat16* __restrict__ x,
                const __nv_bfloat16* __restrict__ residual, const __nv_bfloat16* __restrict__ weight, float epsilon,
                int columns) {
  size_t row = (size_t)blockIdx.x * columns;
  int packs = columns / WIDTH, thread = threadIdx.x;

  // Past the row's end its last pack is read again. With no branch between them, the loads go out together.
  Pack<WIDTH> held[PACKS];
  float squares = 0;
#pragma unroll
  for (int k = 0; k < PACKS; ++k) {
    held[k] = added<WIDTH>(x + row, residual + row, min(k * BLOCK + thread, packs - 1));
    squares += k * BLOCK + thread < packs ? sum_of_squares(held[k]) : 0;
  }
  float scale = rsqrtf(over_block<BLOCK>(squares, Sum()) / columns + epsilon);

#pragma unroll
  for (int k = 0; k < PACKS; ++k) {
    int i = k * BLOCK + thread;
    if (i >= packs) break;
    held[k].store(total + row, i);
    normalised(held[k], scale, weight, i).store(y + row, i);
  }
}

// Accesses of 2 bytes cost an instruction for each value.
// Each now moves 16 bytes, where the rows are aligned for it.
// Requests should fall to an eighth. DRAM is nearly full already, so the gain is small.

#include "welford.cuh"

template <int WIDTH>
__global__ void layernorm_vectorised(__nv_bfloat16* __restrict__ y, const __nv_bfloat16* __restrict__ x,
                                     const __nv_bfloat16* __restrict__ weight,
                                     const __nv_bfloat16* __restrict__ bias, float epsilon, int rows, int columns) {
  size_t row = blockIdx.x * blockDim.y + threadIdx.y;
  if (row >= rows) return;
  x += row * columns, y += row * columns;
  int packs = columns / WIDTH;

  Welford own;
  for (int i = threadIdx.x; i < packs; i += WARP) {
    for (float value : Pack<WIDTH>::load(x, i).values) own.add(value);
  }
  Welford all = own.over_warp();
  float scale = rsqrtf(all.squares / columns + epsilon);

  for (int i = threadIdx.x; i < packs; i += WARP)
    normalised(Pack<WIDTH>::load(x, i), all.mean, scale, weight, bias, i).store(y, i);
}

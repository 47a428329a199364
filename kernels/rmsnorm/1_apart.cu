// One kernel adds, and a second normalises each row, as two operators of a framework would.

#include "norm.cuh"

template <int WIDTH>
__global__ void add(__nv_bfloat16* __restrict__ total, const __nv_bfloat16* __restrict__ x,
                    const __nv_bfloat16* __restrict__ residual, size_t packs) {
  size_t i = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
  if (i < packs) added<WIDTH>(x, residual, i).store(total, i);
}

template <int WIDTH, int BLOCK>
__global__ void __launch_bounds__(BLOCK) rmsnorm(__nv_bfloat16* __restrict__ y, const __nv_bfloat16* __restrict__ total,
                                                 const __nv_bfloat16* __restrict__ weight, float epsilon, int columns) {
  total += (size_t)blockIdx.x * columns, y += (size_t)blockIdx.x * columns;
  float squares = 0;
  for (int i = threadIdx.x; i < columns / WIDTH; i += BLOCK) squares += sum_of_squares(Pack<WIDTH>::load(total, i));
  float scale = rsqrtf(over_block<BLOCK>(squares, Sum()) / columns + epsilon);
  for (int i = threadIdx.x; i < columns / WIDTH; i += BLOCK)
    normalised(Pack<WIDTH>::load(total, i), scale, weight, i).store(y, i);
}

#pragma once

#include "../softmax/pack.cuh"
#include "../softmax/reductions.cuh"

template <int WIDTH>
__device__ Pack<WIDTH> added(const __nv_bfloat16* x, const __nv_bfloat16* residual, size_t index) {
  auto sum = Pack<WIDTH>::load(x, index), other = Pack<WIDTH>::load(residual, index);
  for (int j = 0; j < WIDTH; ++j) sum.values[j] += other.values[j];
  return sum;
}

template <int WIDTH>
__device__ float sum_of_squares(const Pack<WIDTH>& pack) {
  float sum = 0;
  for (float value : pack.values) sum += value * value;
  return sum;
}

// Pack `index` of a row's result. `scale` is one over the root of the mean square.
template <int WIDTH>
__device__ Pack<WIDTH> normalised(Pack<WIDTH> pack, float scale, const __nv_bfloat16* weight, int index) {
  auto weights = Pack<WIDTH>::load(weight, index);
  for (int j = 0; j < WIDTH; ++j) pack.values[j] *= scale * weights.values[j];
  return pack;
}

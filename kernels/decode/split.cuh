// Each block takes `split` tokens of one head, and a second kernel weighs their results together.
#pragma once

#include "attend.cuh"

constexpr int PITCH = WIDTH + 1;  // a stretch's result, then the logarithm of its weight

// Calls `attend(queries, stretch, finish)` on this block's part.
template <class Attend>
__device__ void in_parts(float* partial, const __half* q, const __half* keys, const __half* values, const int* pages,
                         const int* lengths, int most_pages, int heads, int split, Attend attend) {
  int sequence = blockIdx.y / heads, row = blockIdx.y * GROUP, begin = blockIdx.x * split;
  Stretch stretch{keys, values, pages + sequence * most_pages, heads, int(blockIdx.y) % heads, begin,
                  min(begin + split, lengths[sequence])};
  attend(q + row * WIDTH, stretch, [&](int query, Attended result) {
    float* own = partial + ((size_t)(row + query) * gridDim.x + blockIdx.x) * PITCH;
    own[threadIdx.x] = result.value;
    if (threadIdx.x == 0) own[WIDTH] = result.log_weight;
  });
}

__global__ void decode_merge(__half* __restrict__ out, const float* __restrict__ partial, int splits) {
  partial += (size_t)blockIdx.x * splits * PITCH;
  float top = LOWEST, sum = 0, total = 0;
  for (int i = threadIdx.x % 32; i < splits; i += 32) top = fmaxf(top, partial[i * PITCH + WIDTH]);
  top = lanes_maximum<32>(top);
#pragma unroll 16
  for (int i = 0; i < splits; ++i) {
    float weight = power_of_two(partial[i * PITCH + WIDTH] - top);
    sum += weight * partial[i * PITCH + threadIdx.x], total += weight;
  }
  out[blockIdx.x * WIDTH + threadIdx.x] = __float2half(sum / total);
}

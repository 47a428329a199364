// A block takes one query head, and goes through the whole of its sequence's cache.

#include "attend.cuh"

__global__ void __launch_bounds__(BLOCK)
    decode_heads(__half* out, const __half* q, const __half* keys, const __half* values, const int* pages,
                 const int* lengths, int most_pages, int heads) {
  int sequence = blockIdx.y / heads, row = blockIdx.y * GROUP + blockIdx.x;
  Stretch all{keys, values, pages + sequence * most_pages, heads, int(blockIdx.y) % heads, 0, lengths[sequence]};
  attend<1>(q + row * WIDTH, all,
            [&](int, Attended result) { out[row * WIDTH + threadIdx.x] = __float2half(result.value); });
}

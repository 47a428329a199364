// With one query, the compiler moves each load to its only use, so a warp has one load in flight.
// A block now takes all four queries that share the keys and values, and the loads stay together. That is the gain.
// Bytes read from L2 fall to a quarter, but so does the grid, to fewer blocks than the GPU has SMs.

#include "attend.cuh"

__global__ void __launch_bounds__(BLOCK)
    decode_grouped(__half* out, const __half* q, const __half* keys, const __half* values, const int* pages,
                   const int* lengths, int most_pages, int heads) {
  int sequence = blockIdx.x / heads, row = blockIdx.x * GROUP;
  Stretch all{keys, values, pages + sequence * most_pages, heads, int(blockIdx.x) % heads, 0, lengths[sequence]};
  attend<GROUP>(q + row * WIDTH, all, [&](int query, Attended result) {
    out[(row + query) * WIDTH + threadIdx.x] = __float2half(result.value);
  });
}

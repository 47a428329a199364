// Four blocks read the same keys and values.
// A block now takes all four queries that share them. Bytes read from L2 should fall to a quarter.
// So does the grid, to fewer blocks than the GPU has SMs, so this rung gains little.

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

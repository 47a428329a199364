// There are too few heads to fill the GPU.
// Each block now takes one stretch of the sequence, and a second kernel weighs their results together.
// Every SM should be at work, and DRAM throughput rise towards the roof.

#include "split.cuh"

__global__ void __launch_bounds__(BLOCK, 3)
    decode_split(float* partial, const __half* q, const __half* keys, const __half* values, const int* pages,
                 const int* lengths, int most_pages, int heads, int split) {
  in_parts(partial, q, keys, values, pages, lengths, most_pages, heads, split,
           [](auto queries, Stretch stretch, auto finish) { attend<GROUP>(queries, stretch, finish); });
}

// The vectorised kernel waits for each step's factors from shared memory, and at two barriers for each slab.
// The next slab now travels while this one is multiplied, and so do each step's factors. With two slabs
// in shared memory, one barrier for each is enough. Short-scoreboard and barrier stalls should fall.

#include "vectors.cuh"

// The block's tile of c. `pitch` is the distance between the rows of a.
__device__ inline void multiply_tile(float* __restrict__ c, const float* __restrict__ a, const float* __restrict__ b,
                                     int m, int n, int k, int pitch) {
  __shared__ Slab slabs[2];
  static_assert(sizeof(slabs) <= MOST_SHARED_BYTES, "both slabs must fit in shared memory");
  SlabCarrier carrier(a, b, m, n, k, pitch);
  int current = 0;
  carrier.put(slabs[current]);
  if (k > DEPTH) carrier.fetch_next();
  __syncthreads();
  Factors factors = read_factors(slabs[current], 0);

  Sums sums = {};
  for (int remaining = k; remaining > 0; remaining -= DEPTH) {
#pragma unroll
    for (int step = 1; step <= DEPTH; ++step) {
      if (step == DEPTH) {
        current ^= 1;
        carrier.put(slabs[current]);
        // At the top of the loop, ptxas would sink these loads towards their use to save registers.
        if (remaining > 2 * DEPTH) carrier.fetch_next();
        __syncthreads();
      }
      Factors next = read_factors(slabs[current], step % DEPTH);
      add_products(sums, factors);
      factors = next;
    }
  }
  write_sums(c, sums, m, n);
}

__global__ void __launch_bounds__(THREADS, BLOCKS_PER_SM)
    sgemm_double_buffered(float* __restrict__ c, const float* __restrict__ a, const float* __restrict__ b, int m,
                          int n, int k) {
  multiply_tile(c, a, b, m, n, k, k);
}

// For the rungs in which a warp takes several rows.
#pragma once

#include "formats.cuh"

constexpr int ROWS = 4, RUN = 32;  // a run is the weights in 16 bytes

__device__ inline int row_of_warp(int r) { return (blockIdx.x * WARPS + threadIdx.y) * ROWS + r; }

template <class Format>
__device__ void write_row(__half* y, int n, int r, float of_lane) {
  float sum = warp_sum(of_lane);
  if (threadIdx.x == 0 && row_of_warp(r) < n) y[row_of_warp(r)] = __float2half(sum * Format::SHRUNK_BY);
}

// A lane's run in each of its warp's rows.
template <class Format>
struct Runs {
  static constexpr int SCALES = Format::GROUP < RUN ? RUN / Format::GROUP : 1;
  struct alignas(16) { unsigned words[4]; } packed[ROWS];
  struct alignas(2) Scales { typename Format::Scale values[SCALES]; } own[ROWS];

  __device__ Runs(const unsigned* weights, const typename Format::Scale* scales, int n, unsigned k, unsigned column) {
#pragma unroll
    for (int r = 0; r < ROWS; ++r) {
      unsigned run = min(row_of_warp(r), n - 1) * (k / RUN) + column / RUN;
      reinterpret_cast<uint4&>(packed[r]) = __ldcs(reinterpret_cast<const uint4*>(weights) + run);
      own[r] = reinterpret_cast<const Scales*>(scales)[run / (Format::GROUP * SCALES / RUN)];
    }
  }

  __device__ Eight eight(int r, int word) const {
    return unpacked<Format>(packed[r].words[word], own[r].values[word * SCALES / 4]);
  }
};

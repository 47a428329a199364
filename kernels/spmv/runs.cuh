// A thread takes a run of non-zeros, whichever rows they are in, and adds each row's part to the result.
#pragma once

constexpr int WARP = 32, RUN = 4;

// The matrix is read once, so it is kept from pushing the vector out of the caches. Past its end come zeros.
template <class Four, class T>
__device__ void load_run(T (&to)[RUN], const T* from, int left) {
  if (left >= RUN) {
    reinterpret_cast<Four&>(to) = __ldcs(reinterpret_cast<const Four*>(from));
  } else {
    for (int i = 0; i < RUN; ++i) to[i] = i < left ? from[i] : 0;
  }
}

// The run starts in a row from `row` to before `beyond`.
__device__ inline void add_run(float* __restrict__ y, const int* __restrict__ offsets, const int* __restrict__ columns,
                               const float* __restrict__ values, const float* __restrict__ x, int rows, int row,
                               int beyond) {
  int first = (blockIdx.x * blockDim.x + threadIdx.x) * RUN, left = offsets[rows] - first, lane = threadIdx.x % WARP;
  alignas(16) int places[RUN];
  alignas(16) float terms[RUN];
  load_run<int4>(places, columns + first, left);
  load_run<float4>(terms, values + first, left);
#pragma unroll
  for (int i = 0; i < RUN; ++i) terms[i] *= x[places[i]];

  // The last row that starts at or before `first`.
  while (beyond - row > 1) {
    int middle = row + (beyond - row) / 2;
    if (offsets[middle] <= first) row = middle;
    else beyond = middle;
  }

  float sum = 0;
  int end = offsets[row + 1];
#pragma unroll
  for (int i = 0; i < RUN; ++i) {
    if (i >= left) break;
    if (first + i >= end) {
      atomicAdd(y + row, sum);
      sum = 0;
      while (first + i >= end) end = offsets[++row + 1];
    }
    sum += terms[i];
  }

  // Lanes that end in the same row add up first, or a long row's atomics would queue at one address.
  for (int distance = 1; distance < WARP; distance *= 2) {
    float later = __shfl_down_sync(~0u, sum, distance);
    if (__shfl_down_sync(~0u, row, distance) == row && lane + distance < WARP) sum += later;
  }
  if (__shfl_up_sync(~0u, row, 1) != row || lane == 0) atomicAdd(y + row, sum);
}

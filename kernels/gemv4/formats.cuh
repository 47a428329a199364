// Each format turns a word of eight weights into FP16 pairs by bit operations, since conversions are slow.
#pragma once

#include <cuda_fp8.h>

#include "../hgemm/eight.cuh"

constexpr int WARP = 32, WARPS = 4;

__device__ inline __half2 as_pair(unsigned bits) { return reinterpret_cast<__half2&>(bits); }

struct Int4 {
  using Scale = __half;
  static constexpr int GROUP = 128;
  static constexpr float SHRUNK_BY = 1;

  __device__ static __half2 factor(Scale scale) { return __half2half2(scale); }

  // The last four bits of an FP16 count ones under the exponent of 1024, and the next four under that of 64.
  // So one shift serves a word. Written in C, each lop3 would come with a move of its constant.
  __device__ static __half2 unscaled(unsigned word, int pair) {
    unsigned mask = pair % 2 ? 0x00f000f0 : 0x000f000f, exponent = pair % 2 ? 0x54005400 : 0x64006400, bits;
    asm("lop3.b32 %0, %1, %2, %3, 0xea;" : "=r"(bits) : "r"(word >> pair / 2 * 8), "r"(mask), "r"(exponent));
    return as_pair(bits) - __float2half2_rn((pair % 2 ? 64 : 1024) + 8);
  }
};

struct Fp4 {
  using Scale = __nv_fp8_e4m3;
  static constexpr int GROUP = 16;
  // `unscaled` is 2^14 too small. The largest scale leaves room in FP16 to make up 2^7 of that.
  static constexpr float SHRUNK_BY = 128;

  __device__ static __half2 factor(Scale scale) { return __half2half2(__half(scale) * __float2half(128)); }

  // The sign goes to FP16's sign, and the rest either side of its binary point, where subnormals agree too.
  __device__ static __half2 unscaled(unsigned word, int pair) {
    unsigned top = word << (12 - 4 * pair);
    return as_pair((top & 0x80008000) | (top >> 3 & 0x0e000e00));
  }
};

template <class Format>
__device__ Eight unpacked(unsigned word, typename Format::Scale scale) {
  Eight weights;
#pragma unroll
  for (int pair = 0; pair < 4; ++pair) weights.pairs[pair] = Format::unscaled(word, pair) * Format::factor(scale);
  return weights;
}

__device__ inline float dot(const Eight& a, const Eight& b) {
  float sum = 0;
#pragma unroll
  for (int i = 0; i < 8; ++i) sum += a[i] * b[i];
  return sum;
}

__device__ inline float warp_sum(float value) {
  for (int distance = WARP / 2; distance > 0; distance /= 2) value += __shfl_xor_sync(~0u, value, distance);
  return value;
}

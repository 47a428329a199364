// The tensor cores' own rate: each block repeats its GPU's fastest matrix instruction, and counts the cycles.
// All operands are zero, which draws the least power.

constexpr int STEPS = 16;  // unrolled, so that the loop costs next to nothing
constexpr int WARP = 32;

__device__ unsigned sink;

// `Instruction::FLOPS` are those of one warp.
template <class Instruction>
__device__ void measure(unsigned* flops_per_cycle, unsigned rounds) {
  Instruction instruction;
  unsigned zero = rounds >> 31;  // which the compiler cannot know
  __syncthreads();
  long long start = clock64();
  if (instruction.repeat(rounds, zero)) sink = 1;
  __syncthreads();
  float flops = float(Instruction::FLOPS) * STEPS * rounds * (blockDim.x / WARP);
  // Positive floats are ordered as their bits are.
  if (threadIdx.x == 0) atomicMax(flops_per_cycle, __float_as_uint(flops / (clock64() - start)));
}

#define KERNEL(NAME)                                                                      \
  extern "C" __global__ void harness_##NAME(unsigned* flops_per_cycle, unsigned rounds) { \
    measure<NAME>(flops_per_cycle, rounds);                                               \
  }

// mma.sync waits for its sums, so each warp takes turns on several sets of them.
template <class Instruction, class Word>
struct Chains {
  static constexpr int CHAINS = 8;
  __device__ bool repeat(unsigned rounds, unsigned zero) {
    Word sums[CHAINS][4], operands[4];
    for (int i = 0; i < CHAINS * 4; ++i) sums[i / 4][i % 4] = operands[i % 4] = zero << i;
#pragma unroll 1
    for (unsigned round = 0; round < rounds; ++round) {
#pragma unroll
      for (int step = 0; step < STEPS; ++step) Instruction::multiply(sums[step % CHAINS], operands);
    }
    bool any = false;
    for (int i = 0; i < CHAINS * 4; ++i) any |= sums[i / 4][i % 4] != 0;
    return any;
  }
};

#define FOUR(KIND, d, i) KIND(d[i]), KIND(d[i + 1]), KIND(d[i + 2]), KIND(d[i + 3])

#define MMA(NAME, M, K, TYPES, OPERANDS, WORD, KIND)                           \
  struct NAME : Chains<NAME, WORD> {                                           \
    static constexpr int FLOPS = 2 * M * 8 * K;                                \
    __device__ static void multiply(WORD (&d)[4], const WORD (&a)[4]) {        \
      asm volatile("mma.sync.aligned.m" #M "n8k" #K ".row.col." TYPES OPERANDS \
                   : FOUR("+" KIND, d, 0) : FOUR(KIND, a, 0));                 \
    }                                                                          \
  };                                                                           \
  KERNEL(NAME)

// D, A, B and C, by the registers that a thread has of A.
#define A1 " {%0, %1}, {%4}, {%4}, {%0, %1};"
#define A2 " {%0, %1, %2, %3}, {%4, %5}, {%4}, {%0, %1, %2, %3};"
#define A4 " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%4, %5}, {%0, %1, %2, %3};"

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
// A and B are one tile of shared memory. Reading them takes three quarters of its bandwidth.
template <class Instruction, class Sum>
struct Warpgroup {
  static constexpr int N = 128, ROW_BYTES = 128, WORDS = N * ROW_BYTES / 4;
  unsigned long long description;

  __device__ Warpgroup() {
    __shared__ __align__(1024) unsigned tile[WORDS];
    for (int i = threadIdx.x; i < WORDS; i += blockDim.x) tile[i] = 0;
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
    constexpr unsigned long long SWIZZLE_128 = 1ull << 62, EIGHT_ROWS_APART = 8ull * ROW_BYTES / 16 << 32;
    description = SWIZZLE_128 | EIGHT_ROWS_APART | __cvta_generic_to_shared(tile) % (1 << 18) / 16;
  }

  __device__ bool repeat(unsigned rounds, unsigned) {
    Sum sums[N / 2] = {};
#pragma unroll 1
    for (unsigned round = 0; round < rounds; ++round) {
      asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
#pragma unroll
      for (int step = 0; step < STEPS; ++step) Instruction::multiply(sums, description);
      asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 1;" ::: "memory");
    }
    Instruction::finish(sums);
    return sums[0] != 0;
  }
};

#define SIXTEEN(KIND, d, i) FOUR(KIND, d, i), FOUR(KIND, d, i + 4), FOUR(KIND, d, i + 8), FOUR(KIND, d, i + 12)
#define ALL(KIND, d) SIXTEEN(KIND, d, 0), SIXTEEN(KIND, d, 16), SIXTEEN(KIND, d, 32), SIXTEEN(KIND, d, 48)

#define WGMMA(NAME, K, TYPES, MODIFIERS, SUM, KIND)                                           \
  struct NAME : Warpgroup<NAME, SUM> {                                                        \
    static constexpr int FLOPS = 2 * 16 * N * K;                                              \
    __device__ static void multiply(SUM (&d)[N / 2], unsigned long long tile) {               \
      asm volatile(                                                                           \
          "wgmma.mma_async.sync.aligned.m64n128k" #K "." TYPES                                \
          " {%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15,"           \
          " %16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31,"  \
          " %32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47,"  \
          " %48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63}," \
          " %64, %64, 1" MODIFIERS ";" : ALL("+" KIND, d) : "l"(tile));                       \
    }                                                                                         \
    __device__ static void finish(SUM (&d)[N / 2]) {                                          \
      asm volatile("wgmma.wait_group.sync.aligned 0;" : ALL("+" KIND, d) : : "memory");       \
    }                                                                                         \
  };                                                                                          \
  KERNEL(NAME)

WGMMA(tensor_tf32, 8, "f32.tf32.tf32", ", 1, 1", float, "f")
WGMMA(tensor_fp16, 16, "f32.f16.f16", ", 1, 1, 0, 0", float, "f")
WGMMA(tensor_bf16, 16, "f32.bf16.bf16", ", 1, 1, 0, 0", float, "f")
WGMMA(tensor_fp8, 32, "f32.e4m3.e4m3", ", 1, 1", float, "f")
WGMMA(tensor_int8, 32, "s32.s8.s8", "", int, "r")
MMA(tensor_fp64, 16, 8, "f64.f64.f64.f64", A4, double, "d")
#elif __CUDA_ARCH__ >= 800
MMA(tensor_fp64, 8, 4, "f64.f64.f64.f64", A1, double, "d")
MMA(tensor_tf32, 16, 8, "f32.tf32.tf32.f32", A4, unsigned, "r")
MMA(tensor_fp16, 16, 16, "f32.f16.f16.f32", A4, unsigned, "r")
MMA(tensor_bf16, 16, 16, "f32.bf16.bf16.f32", A4, unsigned, "r")
MMA(tensor_int8, 16, 32, "s32.s8.s8.s32", A4, unsigned, "r")
#if __CUDA_ARCH__ >= 890
MMA(tensor_fp8, 16, 32, "f32.e4m3.e4m3.f32", A4, unsigned, "r")
#endif
#else
MMA(tensor_fp16, 16, 8, "f32.f16.f16.f32", A2, unsigned, "r")
MMA(tensor_int8, 8, 16, "s32.s8.s8.s32", A1, unsigned, "r")
#endif

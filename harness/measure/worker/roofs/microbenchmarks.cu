// The harness's own kernels: the L2 flush, and one kernel for each roof.
// Each stores its result only under a condition that never holds, so that the work cannot be dropped.

constexpr int BLOCK = 256;
constexpr int LOADS = 4;   // in flight per thread
constexpr int CHAINS = 8;  // independent multiply-adds per thread, to cover the pipe's latency
constexpr int STEPS = 64;  // unrolled, so that the loop costs next to nothing
constexpr unsigned NEVER = 0x9e3779b9u;

__device__ unsigned sink;

__device__ unsigned fold(uint4 v) { return v.x ^ v.y ^ v.z ^ v.w; }

// Memory that toggles like real data: zeros draw less power and can run faster.
extern "C" __global__ void harness_scramble(uint4* data) {
  size_t i = (size_t)blockIdx.x * BLOCK + threadIdx.x;
  unsigned h = (unsigned)i * 2654435761u;
  data[i] = make_uint4(h, h * 2246822519u, h * 3266489917u, h * 668265263u);
}

extern "C" __global__ void harness_copy(uint4* __restrict__ target, const uint4* __restrict__ source) {
  size_t i = (size_t)blockIdx.x * BLOCK + threadIdx.x;
  target[i] = source[i];
}

// Two reads for each write.
extern "C" __global__ void harness_add(uint4* __restrict__ target, const uint4* __restrict__ source) {
  size_t i = (size_t)blockIdx.x * BLOCK + threadIdx.x;
  uint4 a = source[i], b = source[i + (size_t)gridDim.x * BLOCK];
  target[i] = make_uint4(a.x + b.x, a.y + b.y, a.z + b.z, a.w + b.w);
}

// Each block reads one tile past L1, wrapping around `tiles`. Reading, unlike writing, leaves no dirty lines
// for the next kernel to evict, which makes this the flush as well.
extern "C" __global__ void harness_read(const uint4* data, unsigned tiles) {
  const uint4* own = data + (size_t)(blockIdx.x % tiles) * BLOCK * LOADS + threadIdx.x;
  unsigned seen = 0;
#pragma unroll
  for (int load = 0; load < LOADS; ++load) seen ^= fold(__ldcg(own + load * BLOCK));
  if (seen == NEVER) sink = seen;
}

// Every block reads the same tile again and again, from L1.
extern "C" __global__ void harness_reread(const uint4* data, unsigned rounds) {
  unsigned seen = 0;
  for (unsigned round = 0; round < rounds; ++round) {
#pragma unroll
    for (int load = 0; load < LOADS; ++load)
      seen ^= fold(__ldca(data + load * BLOCK + (threadIdx.x + 32 * round) % BLOCK));
  }
  if (seen == NEVER) sink = seen;
}

// Made from raw bits: beside a conversion ptxas keeps to one of the two pipes that multiply halves.
struct HalfPair {
  unsigned bits;
  __device__ HalfPair(float value = 0) : bits(__float_as_uint(value)) {}
  __device__ explicit operator float() const { return __uint_as_float(bits); }
};

__device__ HalfPair fma(HalfPair a, HalfPair b, HalfPair c) {
  asm("fma.rn.f16x2 %0, %0, %1, %2;" : "+r"(a.bits) : "r"(b.bits), "r"(c.bits));
  return a;
}

template <class T>
__device__ void multiply_add(unsigned rounds) {
  T chains[CHAINS], factor = T(0.5f), term = T(0.25f + threadIdx.x);
  for (int chain = 0; chain < CHAINS; ++chain) chains[chain] = T(float(threadIdx.x + chain));
  for (unsigned round = 0; round < rounds; ++round) {
#pragma unroll
    for (int step = 0; step < STEPS * CHAINS; ++step)
      chains[step % CHAINS] = fma(chains[step % CHAINS], factor, term);
  }
  float sum = 0;
  for (int chain = 0; chain < CHAINS; ++chain) sum += float(chains[chain]);
  if (__float_as_uint(sum) == NEVER) sink = NEVER;
}

extern "C" __global__ void harness_fma_fp64(unsigned rounds) { multiply_add<double>(rounds); }
extern "C" __global__ void harness_fma_fp32(unsigned rounds) { multiply_add<float>(rounds); }
extern "C" __global__ void harness_fma_fp16(unsigned rounds) { multiply_add<HalfPair>(rounds); }

// A kernel finds in shared memory what the last one left there.
extern "C" __global__ void harness_fill_shared(unsigned words, unsigned value) {
  extern __shared__ unsigned shared[];
  for (unsigned i = threadIdx.x; i < words; i += blockDim.x) static_cast<volatile unsigned*>(shared)[i] = value;
}

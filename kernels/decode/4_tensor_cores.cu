// A warp has no loads in flight while it works through its tokens, at 70 instructions for each.
// A warp now loads a whole page at once, and mma takes both products straight from those registers.
// Instructions should fall to an eighth, and DRAM throughput rise to the roof.

#include "../hgemm/mma.cuh"
#include "split.cuh"

constexpr int WARPS = BLOCK / 32;

__device__ inline const unsigned* words(const Eight& eight) { return reinterpret_cast<const unsigned*>(&eight); }

// mma sums over columns in any order, so a lane loads 16 bytes of a row wherever it owes 4.
// Queries are the rows of the scores, which are then laid out as the second operand of values.T @ weights.T.
template <class Finish>
__device__ void attend_by_pages(const __half* q, Stretch stretch, Finish finish) {
  int warp = threadIdx.x / 32, row = threadIdx.x % 32 / 4, place = threadIdx.x % 4, end = stretch.end;
  auto token = [&](int j) { return j / 2 * 8 + 2 * place + j % 2; };  // of a lane's four scores and values
  Eight query[4];
#pragma unroll
  for (int i = 0; i < 4; ++i) query[i] = load_eight(q + row * WIDTH + 32 * i + 8 * place, row < GROUP);
  float sums[8][4] = {}, most = LOWEST, total = 0;

  for (int first = stretch.begin + warp * PAGE; first < end; first += WARPS * PAGE) {
    size_t page = stretch.page_of(first);
    Eight keys[2][4], values[4][2];
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      int key = i / 4 * 8 + row, value = token(i / 2);
      keys[i / 4][i % 4] = load_eight(stretch.keys + page + key * WIDTH + i % 4 * 32 + 8 * place, first + key < end);
      values[i / 2][i % 2] =
          load_eight(stretch.values + page + value * WIDTH + i % 2 * 64 + 8 * row, first + value < end);
    }

    float products[2][4] = {}, weights[4], before = most;
#pragma unroll
    for (int i = 0; i < 16; ++i) {
      int half = i % 2, piece = i / 4, word = i & 2;
      const unsigned* own = words(query[piece]) + word;
      mma_16x8x16(products[half], {own[0], 0, own[1], 0}, words(keys[half][piece]) + word);
    }
#pragma unroll
    for (int j = 0; j < 4; ++j) {
      weights[j] = first + token(j) < end ? products[j / 2][j % 2] * SCALE : minus_infinity();
      most = fmaxf(most, weights[j]);
    }
    most = lanes_maximum<4>(most);
    float shrink = power_of_two(before - most);
    total *= shrink;
#pragma unroll
    for (float& weight : weights) total += weight = power_of_two(weight - most);

    // In the sums, queries are the columns.
    float shrinks[2] = {__shfl_sync(~0u, shrink, 8 * place), __shfl_sync(~0u, shrink, 8 * place + 4)};
    unsigned pairs[2] = {round_pair(weights[0], weights[1]), round_pair(weights[2], weights[3])};
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      auto turned = [&](int j, int selector) {
        return __byte_perm(words(values[j][i / 4])[i % 4], words(values[j + 1][i / 4])[i % 4], selector);
      };
#pragma unroll
      for (int e = 0; e < 4; ++e) sums[i][e] *= shrinks[e % 2];
      mma_16x8x16(sums[i], {turned(0, 0x5410), turned(0, 0x7632), turned(2, 0x5410), turned(2, 0x7632)}, pairs);
    }
  }

  __shared__ Teams<GROUP, WARPS> teams;
  total = lanes_sum<4>(total);
  if (place == 0 && row < GROUP) teams.most[row][warp] = most, teams.totals[row][warp] = total;
  if (2 * place < GROUP) {
#pragma unroll
    for (int i = 0; i < 32; ++i)
      teams.sums[2 * place + i % 2][warp][i / 16 * 64 + 8 * row + i % 16 / 2] = sums[i / 4][i % 4];
  }
  teams.join(finish);
}

__global__ void __launch_bounds__(BLOCK, 3)
    decode_tensor_cores(float* partial, const __half* q, const __half* keys, const __half* values, const int* pages,
                        const int* lengths, int most_pages, int heads, int split) {
  in_parts(partial, q, keys, values, pages, lengths, most_pages, heads, split,
           [](auto queries, Stretch stretch, auto finish) { attend_by_pages(queries, stretch, finish); });
}

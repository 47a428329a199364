// An online softmax over a stretch of one head's cache. Sixteen lanes share a token, with eight columns each.
#pragma once

#include "../attention/problem.cuh"
#include "../hgemm/eight.cuh"

constexpr int GROUP = 4, PAGE = 16, BLOCK = WIDTH;
constexpr int LANES = WIDTH / 8, TEAMS = BLOCK / LANES;
constexpr int AT_ONCE = 4;  // tokens that a team loads together, and rescales its sums once for
constexpr int STRIDE = TEAMS * AT_ONCE;
// Where a maximum starts. With -infinity, a team that has no token would give exp(-inf + inf), which is NaN.
constexpr float LOWEST = -1e30f;

// The tokens from `begin`, which is a multiple of STRIDE, to before `end`. So a team's lie in one page.
struct Stretch {
  const __half *keys, *values;
  const int* pages;  // of one sequence
  int heads, head, begin, end;

  __device__ size_t page_of(int token) const { return ((size_t)pages[token / PAGE] * heads + head) * PAGE * WIDTH; }
};

// One column of a query's result over some tokens, with the logarithm of their weight to the base 2.
struct Attended {
  float value, log_weight;
};

// What each team has made of its own tokens.
template <int QUERIES, int COUNT>
struct Teams {
  float sums[QUERIES][COUNT][WIDTH], most[QUERIES][COUNT], totals[QUERIES][COUNT];

  // Calls `finish(query, attended)` for each query, with this thread's column.
  template <class Finish>
  __device__ void join(Finish finish) const {
    __syncthreads();
    for (int h = 0; h < QUERIES; ++h) {
      float top = LOWEST, sum = 0, weight = 0;
      for (float each : most[h]) top = fmaxf(top, each);
      for (int team = 0; team < COUNT; ++team) {
        float shrink = power_of_two(most[h][team] - top);
        sum += shrink * sums[h][team][threadIdx.x], weight += shrink * totals[h][team];
      }
      finish(h, weight == 0 ? Attended{0, LOWEST} : Attended{sum / weight, top + log2f(weight)});
    }
  }
};

template <int QUERIES, class Finish>
__device__ void attend(const __half* q, Stretch stretch, Finish finish) {
  int lane = threadIdx.x % LANES, team = threadIdx.x / LANES, begin = stretch.begin, end = stretch.end;
  float queries[QUERIES][8], sums[QUERIES][8] = {}, most[QUERIES], total[QUERIES] = {};
#pragma unroll
  for (int h = 0; h < QUERIES; ++h) {
    Eight own = load_eight(q + h * WIDTH + 8 * lane);
#pragma unroll
    for (int i = 0; i < 8; ++i) queries[h][i] = own[i] * SCALE;
    most[h] = LOWEST;
  }

  for (int start = begin; start < end; start += STRIDE) {
    int first = start + team * AT_ONCE;
    size_t at = stretch.page_of(min(first, end - 1)) + first % PAGE * WIDTH + 8 * lane;
    Eight keys[AT_ONCE], values[AT_ONCE];
#pragma unroll
    for (int t = 0; t < AT_ONCE; ++t) {
      keys[t] = load_eight(stretch.keys + at + t * WIDTH, first + t < end);
      values[t] = load_eight(stretch.values + at + t * WIDTH, first + t < end);
    }
#pragma unroll
    for (int h = 0; h < QUERIES; ++h) {
      float scores[AT_ONCE] = {}, before = most[h];
#pragma unroll
      for (int t = 0; t < AT_ONCE; ++t) {
#pragma unroll
        for (int i = 0; i < 8; ++i) scores[t] += queries[h][i] * keys[t][i];
        scores[t] = lanes_sum<LANES>(scores[t]);
        if (first + t >= end) scores[t] = minus_infinity();
        most[h] = fmaxf(most[h], scores[t]);
      }
      float shrink = power_of_two(before - most[h]);
      total[h] *= shrink;
#pragma unroll
      for (int i = 0; i < 8; ++i) sums[h][i] *= shrink;
#pragma unroll
      for (int t = 0; t < AT_ONCE; ++t) {
        float weight = power_of_two(scores[t] - most[h]);
        total[h] += weight;
#pragma unroll
        for (int i = 0; i < 8; ++i) sums[h][i] += weight * values[t][i];
      }
    }
  }

  __shared__ Teams<QUERIES, TEAMS> teams;
#pragma unroll
  for (int h = 0; h < QUERIES; ++h) {
#pragma unroll
    for (int i = 0; i < 8; ++i) teams.sums[h][team][8 * lane + i] = sums[h][i];
    if (lane == 0) teams.most[h][team] = most[h], teams.totals[h][team] = total[h];
  }
  teams.join(finish);
}

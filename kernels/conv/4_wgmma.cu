// The implicit product spends issue slots on addresses and padding, and is held to the rate of mma.sync.
// TMA now loads patches of 8 x 8 pixels, shifted by the tap, and supplies the padding's zeros by itself.
// They feed hgemm's wgmma pipeline. Instructions should fall and the tensor pipe fill.

#include "../hgemm/pipeline.cuh"
#include "images.cuh"

// A tile is 128 filters by four patches, since wgmma is fastest with 256 columns. Its sums leave turned.
constexpr int SLAB = DEPTH<__half>, SIDE = 8, PATCHES = TILE_COLUMNS / SQUARE;
static_assert(SIDE * SIDE == SQUARE, "a patch leaves as one square");

struct Patch {
  int left, top, image;
};

__global__ void __launch_bounds__(THREADS, 1)
    conv_wgmma(const __grid_constant__ TensorMap y, const __grid_constant__ TensorMap x,
               const __grid_constant__ TensorMap weights, Images images, int filters) {
  Pipeline<__half> pipeline;
  int across = (images.width + SIDE - 1) / SIDE, down = (images.height + SIDE - 1) / SIDE;
  int banks = (filters + TILE_ROWS - 1) / TILE_ROWS, slabs_per_tap = (images.channels + SLAB - 1) / SLAB;
  int tiles = (images.count * down * across + PATCHES - 1) / PATCHES * banks;
  // The last tile's spare patches lie in an image past the batch, where TMA neither reads nor writes.
  auto patch_of = [&](int tile, int index) {
    int patch = tile / banks * PATCHES + index;
    return Patch{patch % across * SIDE, patch / across % down * SIDE, patch / across / down};
  };

  if (pipeline.is_consumer()) {
    Sums sums = {};
    for (int tile = blockIdx.x; tile < tiles; tile += gridDim.x) {
      pipeline.multiply(sums, TAPS * slabs_per_tap);
      pipeline.write<true>(sums, [&](const void* square, int row, int column) {
        Patch patch = patch_of(tile, column / SQUARE);
        store_box(y, square, tile % banks * TILE_ROWS + row, patch.left, patch.top, patch.image);
      });
    }
  } else if (threadIdx.x == PRODUCER) {
    for (int tile = blockIdx.x; tile < tiles; tile += gridDim.x) {
      Patch patches[PATCHES];
#pragma unroll
      for (int index = 0; index < PATCHES; ++index) patches[index] = patch_of(tile, index);
      for (int tap = 0; tap < TAPS; ++tap) {
        for (int slab = 0; slab < slabs_per_tap; ++slab) {
          pipeline.fill([&](Stage<__half>& stage, Barrier& full) {
            load_box(stage.a, weights, full, slab * SLAB, tap % 3, tap / 3, tile % banks * TILE_ROWS);
#pragma unroll
            for (int index = 0; index < PATCHES; ++index) {
              auto [left, top, image] = patches[index];
              load_box(stage.b[index * SQUARE], x, full, slab * SLAB, left + tap % 3 - 1, top + tap / 3 - 1, image);
            }
          });
        }
      }
    }
  }
  pipeline.finish();
}

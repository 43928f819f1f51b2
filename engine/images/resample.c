/* Summing whole rows vectorises, and summing neighbours within a row does not. So the first pass
 * transposes a strip of rows, sums what were columns, and transposes back. */
#include "images/resample.h"

#include <string.h>

#define INLINE static inline __attribute__((always_inline))

enum { TILE = 16, LANES = 32 }; /* a strip has LANES rows */

typedef uint8_t tile_row __attribute__((vector_size(TILE)));

#if __has_builtin(__builtin_shufflevector)
#define SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (tile_row){__VA_ARGS__})
#endif

typedef struct work {
  const etude_pixels *pixels;
  const etude_taps *across, *down;
  const etude_row_sink *sink;
  uint8_t *old_columns, *new_columns; /* of one strip, with LANES bytes for each byte of a row */
  uint8_t *narrowed;                  /* the result of the first pass, in whole strips */
  uint8_t *row;
  size_t stride; /* of those two: a multiple of LANES */
} work;

INLINE void interleave(tile_row *out, const tile_row *in) {
#pragma GCC unroll 8
  for (int i = 0; i < TILE / 2; i++) {
    const tile_row a = in[i];
    const tile_row b = in[i + TILE / 2];
    out[2 * i] = SHUFFLE(a, b, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
    out[2 * i + 1] = SHUFFLE(a, b, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31);
  }
}

INLINE void transpose_tile(uint8_t *out, size_t out_stride, const uint8_t *in, size_t in_stride) {
  tile_row rows[TILE];
  tile_row mixed[TILE];
#pragma GCC unroll 16
  for (size_t i = 0; i < TILE; i++) memcpy(&rows[i], in + i * in_stride, TILE);
  interleave(mixed, rows);
  interleave(rows, mixed);
  interleave(mixed, rows);
  interleave(rows, mixed);
#pragma GCC unroll 16
  for (size_t i = 0; i < TILE; i++) memcpy(out + i * out_stride, &rows[i], TILE);
}

/* A tile at the edge overlaps the one before, or is copied out, so that nothing past it is read. */
INLINE void transpose_rows(uint8_t *out, const etude_pixels *pixels, int top) {
  const size_t bytes = (size_t)pixels->width * (size_t)pixels->depth;
  const int rows = pixels->height - top;
  for (size_t next = 0; next < bytes; next += TILE) {
    const size_t x = next + TILE > bytes && bytes >= TILE ? bytes - TILE : next;
    if (rows >= TILE && bytes >= TILE) {
      transpose_tile(out + x * LANES, LANES, etude_pixels_row(pixels, top) + x, pixels->stride);
      continue;
    }
    uint8_t copy[TILE * TILE] = {0};
    for (int y = 0; y < rows && y < TILE; y++)
      memcpy(copy + y * TILE, etude_pixels_row(pixels, top + y) + x, bytes < TILE ? bytes : TILE);
    transpose_tile(out + x * LANES, LANES, copy, TILE);
  }
}

/* Makes LANES bytes. The tap's lines lie `step` bytes apart. */
INLINE void weigh(uint8_t *restrict out, const uint8_t *restrict in, size_t step, etude_tap tap) {
  int32_t sums[LANES];
  in += (size_t)tap.first * step;
  for (int i = 0; i < LANES; i++) sums[i] = 1 << (ETUDE_WEIGHT_BITS - 1);
  for (int k = 0; k < tap.count; k++, in += step) {
    const int32_t weight = tap.weights[k];
    for (int i = 0; i < LANES; i++) sums[i] += in[i] * weight;
  }
  for (int i = 0; i < LANES; i++) {
    const int32_t level = sums[i] >> ETUDE_WEIGHT_BITS;
    const int32_t floored = level < 0 ? 0 : level;
    out[i] = (uint8_t)(floored > 255 ? 255 : floored);
  }
}

INLINE void narrow_strip(const work *self, int top) {
  for (int y = 0; y < LANES; y += TILE)
    transpose_rows(self->old_columns + y, self->pixels, top + y);

  const size_t step = (size_t)self->pixels->depth * LANES;
  uint8_t *out = self->new_columns;
  for (int x = 0; x < self->across->count; x++)
    for (size_t channel = 0; channel < step; channel += LANES, out += LANES)
      weigh(out, self->old_columns + channel, step, self->across->items[x]);

  for (size_t y = 0; y < LANES; y += TILE) {
    uint8_t *rows = self->narrowed + ((size_t)top + y) * self->stride;
    for (size_t x = 0; x < self->stride; x += TILE)
      transpose_tile(rows + x, self->stride, self->new_columns + x * LANES + y, LANES);
  }
}

INLINE void run(work self) {
  for (int top = 0; top < self.pixels->height; top += LANES) narrow_strip(&self, top);
  for (int y = 0; y < self.down->count; y++) {
    const etude_tap tap = self.down->items[y];
    for (size_t x = 0; x < self.stride; x += LANES)
      weigh(self.row + x, self.narrowed + x, self.stride, tap);
    self.sink->take(self.sink, y, self.row);
  }
}

#ifdef __x86_64__
__attribute__((target("avx2"))) static void run_with_avx2(const work *self) {
  run(*self);
}
#endif

etude_status etude_resample(etude_scratch *scratch, const etude_pixels *pixels,
                            const etude_taps *across, const etude_taps *down,
                            const etude_row_sink *sink) {
  ETUDE_TRY(etude_check_image_size(scratch->error, across->count, pixels->height));
  const size_t depth = (size_t)pixels->depth;
  const size_t old_bytes = etude_round_up((size_t)pixels->width * depth, LANES);
  const size_t stride = etude_round_up((size_t)across->count * depth, LANES);
  const size_t rows = etude_round_up((size_t)pixels->height, LANES);
  uint8_t *memory = etude_scratch_take(scratch, old_bytes * LANES + stride * (LANES + 1 + rows));
  if (!memory) return ETUDE_ERR_MEMORY;

  work self = {pixels, across, down, sink, .old_columns = memory, .stride = stride};
  self.new_columns = self.old_columns + old_bytes * LANES;
  self.row = self.new_columns + stride * LANES;
  self.narrowed = self.row + stride;
  memset(self.row - LANES * LANES, 0, LANES * LANES); /* the columns that only round a row up */
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2")) {
    run_with_avx2(&self);
    return ETUDE_OK;
  }
#endif
  run(self);
  return ETUDE_OK;
}

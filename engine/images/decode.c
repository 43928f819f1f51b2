#include "images/decode.h"

#include "images/codecs.h"

#include <string.h>

enum { TILE = 64 }; /* turning reads down columns, so it keeps to rows that are in cache */

/* How the upright image walks the stored one. */
typedef struct turn {
  bool swaps_axes, from_right, from_bottom;
} turn;

static const turn turns[] = {
    [2] = {.from_right = true},
    [3] = {.from_right = true, .from_bottom = true},
    [4] = {.from_bottom = true},
    [5] = {.swaps_axes = true},
    [6] = {.swaps_axes = true, .from_bottom = true},
    [7] = {.swaps_axes = true, .from_right = true, .from_bottom = true},
    [8] = {.swaps_axes = true, .from_right = true},
};

static etude_box stored_box(const etude_encoded_image *image, etude_box box) {
  const turn how = turns[image->orientation];
  if (how.swaps_axes) box = (etude_box){box.y, box.x, box.height, box.width};
  if (how.from_right) box.x = image->stored_width - box.x - box.width;
  if (how.from_bottom) box.y = image->stored_height - box.y - box.height;
  return box;
}

/* Inlined with each depth, so that a pixel is copied without a call. */
static inline void copy_turned(etude_pixels out, const uint8_t *corner, ptrdiff_t across,
                               ptrdiff_t down, size_t depth) {
  for (int left = 0; left < out.width; left += TILE) {
    const int right = left + TILE < out.width ? left + TILE : out.width;
    for (int y = 0; y < out.height; y++) {
      uint8_t *row = etude_pixels_row(&out, y);
      for (int x = left; x < right; x++)
        memcpy(row + (size_t)x * depth, corner + (y * down + x * across), depth);
    }
  }
}

static etude_status make_upright(etude_scratch *scratch, int orientation, etude_pixels *pixels) {
  if (orientation == 1) return ETUDE_OK;
  const turn how = turns[orientation];
  const etude_pixels stored = *pixels;
  const uint8_t *corner = etude_pixels_row(&stored, how.from_bottom ? stored.height - 1 : 0) +
                          (how.from_right ? (stored.width - 1) * stored.depth : 0);
  const ptrdiff_t next_column = how.from_right ? -stored.depth : stored.depth;
  const ptrdiff_t next_row = (how.from_bottom ? -1 : 1) * (ptrdiff_t)stored.stride;
  const ptrdiff_t across = how.swaps_axes ? next_row : next_column;
  const ptrdiff_t down = how.swaps_axes ? next_column : next_row;

  ETUDE_TRY(etude_pixels_new(scratch, how.swaps_axes ? stored.height : stored.width,
                             how.swaps_axes ? stored.width : stored.height, stored.depth, pixels));
  if (stored.depth == 1)
    copy_turned(*pixels, corner, across, down, 1);
  else if (stored.depth == 3)
    copy_turned(*pixels, corner, across, down, 3);
  else
    copy_turned(*pixels, corner, across, down, ETUDE_MASK_DEPTH);
  return ETUDE_OK;
}

static etude_status decode_stored(etude_scratch *scratch, const etude_encoded_image *image,
                                  etude_box box, etude_pixels *out) {
  if (image->format == ETUDE_JPEG) return etude_decode_jpeg(scratch, image, box, out);
  return etude_decode_png(scratch, image, box, out);
}

etude_status etude_decode_image(etude_scratch *scratch, const etude_encoded_image *image,
                                int channels, etude_box box, etude_pixels *out) {
  ETUDE_TRY(decode_stored(scratch, image, stored_box(image, box), out));
  ETUDE_TRY(make_upright(scratch, image->orientation, out));
  return etude_pixels_convert(scratch, out, channels);
}

void etude_draft_image(etude_encoded_image *image, int64_t width, int64_t height) {
  enum { MAX_HALVINGS = 3 };
  while (image->format == ETUDE_JPEG && image->halvings < MAX_HALVINGS &&
         image->width / 2 >= width && image->height / 2 >= height) {
    int *sides[] = {&image->width, &image->height, &image->stored_width, &image->stored_height};
    for (size_t i = 0; i < ETUDE_COUNT_OF(sides); i++) *sides[i] = (*sides[i] + 1) / 2;
    image->halvings++;
  }
}

etude_status etude_decode_mask(etude_scratch *scratch, const etude_encoded_image *image,
                               etude_pixels *out) {
  if (image->format != ETUDE_PNG)
    return etude_fail(scratch->error, ETUDE_ERR_DATA,
                      "a mask must be a PNG image, since JPEG does not keep exact values");
  ETUDE_TRY(etude_decode_png_mask(scratch, image, out));
  return make_upright(scratch, image->orientation, out);
}

etude_status etude_verify_image(etude_scratch *scratch, const etude_encoded_image *image) {
  const etude_box last_row = {0, image->stored_height - 1, image->stored_width, 1};
  etude_pixels unused;
  return decode_stored(scratch, image, last_row, &unused);
}

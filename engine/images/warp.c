#include "images/warp.h"

#include <string.h>

typedef struct point {
  double x, y;
} point;

static inline bool locate(const etude_pixels *pixels, const etude_affine *source, int x, int y,
                          point *out) {
  out->x = source->across[0] * (x + 0.5) + source->across[1] * (y + 0.5) + source->across[2];
  out->y = source->down[0] * (x + 0.5) + source->down[1] * (y + 0.5) + source->down[2];
  return out->x >= 0 && out->x < pixels->width && out->y >= 0 && out->y < pixels->height;
}

/* The two pixels whose centres lie on either side of a place. Past the last centre they are one. */
typedef struct neighbours {
  int first, second;
  double share; /* of the second */
} neighbours;

static inline neighbours neighbours_of(double place, int size) {
  const double centred = place - 0.5;
  const int first = centred < 0 ? -1 : (int)centred;
  return (neighbours){first < 0 ? 0 : first, first + 1 < size ? first + 1 : first, centred - first};
}

static inline void sample(uint8_t *restrict out, const etude_pixels *image, int depth, point at) {
  const neighbours columns = neighbours_of(at.x, image->width);
  const neighbours rows = neighbours_of(at.y, image->height);
  const uint8_t *upper = etude_pixels_row(image, rows.first);
  const uint8_t *lower = etude_pixels_row(image, rows.second);
  for (int channel = 0; channel < depth; channel++) {
    const int left = columns.first * depth + channel;
    const int right = columns.second * depth + channel;
    const double top = upper[left] + (upper[right] - upper[left]) * columns.share;
    const double bottom = lower[left] + (lower[right] - lower[left]) * columns.share;
    out[channel] = (uint8_t)(top + (bottom - top) * rows.share);
  }
}

static etude_status warp_mask(etude_picture *picture, const etude_affine *source) {
  const etude_pixels mask = picture->mask;
  ETUDE_TRY(
      etude_pixels_new(picture->scratch, mask.width, mask.height, mask.depth, &picture->mask));
  for (int y = 0; y < mask.height; y++) {
    int32_t *row = etude_mask_row(&picture->mask, y);
    for (int x = 0; x < mask.width; x++) {
      point at;
      const bool is_inside = locate(&mask, source, x, y, &at);
      row[x] = is_inside ? etude_mask_row(&mask, (int)at.y)[(int)at.x] : ETUDE_MASK_IGNORED;
    }
  }
  return ETUDE_OK;
}

etude_status etude_picture_warp(etude_picture *picture, etude_affine source) {
  ETUDE_TRY(etude_picture_edit(picture));
  const etude_pixels image = picture->image;
  etude_pixels warped;
  ETUDE_TRY(etude_pixels_new(picture->scratch, image.width, image.height, image.depth, &warped));
  for (int y = 0; y < image.height; y++) {
    uint8_t *row = etude_pixels_row(&warped, y);
    memset(row, 0, warped.stride);
    for (int x = 0; x < image.width; x++) {
      point at;
      if (!locate(&image, &source, x, y, &at)) continue;
      if (image.depth == 3) /* a constant depth lets the compiler unroll */
        sample(row + 3 * x, &image, 3, at);
      else
        sample(row + x, &image, 1, at);
    }
  }
  etude_picture_replace(picture, warped);
  return picture->mask.data ? warp_mask(picture, &source) : ETUDE_OK;
}

static etude_status pick_shifted(etude_scratch *scratch, int size, int shift, etude_picks *out) {
  ETUDE_TRY(etude_picks_new(scratch, size, out));
  for (int i = 0; i < size; i++) out->from[i] = i + shift >= 0 && i + shift < size ? i + shift : -1;
  return ETUDE_OK;
}

etude_status etude_picture_shift(etude_picture *picture, int left, int up) {
  etude_picks rows;
  etude_picks columns;
  ETUDE_TRY(pick_shifted(picture->scratch, etude_picture_height(picture), up, &rows));
  ETUDE_TRY(pick_shifted(picture->scratch, etude_picture_width(picture), left, &columns));
  return etude_picture_pick(picture, rows, columns, &(etude_fill){.mask = ETUDE_MASK_IGNORED});
}

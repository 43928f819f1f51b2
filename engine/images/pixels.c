#include "images/pixels.h"

#include <inttypes.h>
#include <string.h>

etude_status etude_check_image_size(etude_error *error, int64_t width, int64_t height) {
  if (width < 1 || height < 1)
    return etude_fail(error, ETUDE_ERR_DATA,
                      "an image %" PRId64 " wide and %" PRId64 " high has no pixels", width,
                      height);
  if (width > ETUDE_MAX_SIDE || height > ETUDE_MAX_SIDE || width * height > ETUDE_MAX_PIXELS)
    return etude_fail(error, ETUDE_ERR_DATA,
                      "an image %" PRId64 " wide and %" PRId64
                      " high is past the limit of %d pixels, and of %d on a side",
                      width, height, ETUDE_MAX_PIXELS, ETUDE_MAX_SIDE);
  return ETUDE_OK;
}

etude_status etude_pixels_new(etude_scratch *scratch, int width, int height, int depth,
                              etude_pixels *out) {
  ETUDE_TRY(etude_check_image_size(scratch->error, width, height));
  const size_t stride = (size_t)width * (size_t)depth;
  uint8_t *data = etude_scratch_take(scratch, stride * (size_t)height);
  if (!data) return ETUDE_ERR_MEMORY;
  *out = (etude_pixels){width, height, depth, stride, data};
  return ETUDE_OK;
}

etude_pixels etude_pixels_part(const etude_pixels *pixels, etude_box box) {
  uint8_t *corner = etude_pixels_row(pixels, box.y) + box.x * pixels->depth;
  return (etude_pixels){box.width, box.height, pixels->depth, pixels->stride, corner};
}

etude_status etude_picks_new(etude_scratch *scratch, int count, etude_picks *out) {
  int *from = etude_scratch_take(scratch, (size_t)count * sizeof *from);
  if (!from) return ETUDE_ERR_MEMORY;
  for (int i = 0; i < count; i++) from[i] = i;
  *out = (etude_picks){count, from};
  return ETUDE_OK;
}

/* Inlined with each depth, so that a pixel is copied without a call. */
static inline void pick_row(uint8_t *restrict out, const uint8_t *row, etude_picks columns,
                            const uint8_t *fill, size_t depth) {
  for (int x = 0; x < columns.count; x++, out += depth) {
    const bool is_filled = !row || columns.from[x] < 0;
    memcpy(out, is_filled ? fill : row + (size_t)columns.from[x] * depth, depth);
  }
}

etude_status etude_pixels_pick(etude_scratch *scratch, etude_pixels *pixels, etude_picks rows,
                               etude_picks columns, const void *fill) {
  etude_pixels picked;
  ETUDE_TRY(etude_pixels_new(scratch, columns.count, rows.count, pixels->depth, &picked));
  for (int y = 0; y < rows.count; y++) {
    const uint8_t *row = rows.from[y] < 0 ? NULL : etude_pixels_row(pixels, rows.from[y]);
    uint8_t *out = etude_pixels_row(&picked, y);
    if (picked.depth == 1)
      pick_row(out, row, columns, fill, 1);
    else if (picked.depth == 3)
      pick_row(out, row, columns, fill, 3);
    else
      pick_row(out, row, columns, fill, ETUDE_MASK_DEPTH);
  }
  *pixels = picked;
  return ETUDE_OK;
}

etude_status etude_pixels_convert(etude_scratch *scratch, etude_pixels *pixels, int channels) {
  if (pixels->depth == channels) return ETUDE_OK;
  etude_pixels converted;
  ETUDE_TRY(etude_pixels_new(scratch, pixels->width, pixels->height, channels, &converted));
  const int width = converted.width;
  for (int y = 0; y < converted.height; y++) {
    const uint8_t *restrict row = etude_pixels_row(pixels, y);
    uint8_t *restrict out = etude_pixels_row(&converted, y);
    if (channels == 1)
      for (int x = 0; x < width; x++) out[x] = etude_luma(row + 3 * x);
    else
      for (int x = 0; x < width; x++) out[3 * x] = out[3 * x + 1] = out[3 * x + 2] = row[x];
  }
  *pixels = converted;
  return ETUDE_OK;
}

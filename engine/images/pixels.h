/* Rectangles of pixels. */
#ifndef ETUDE_IMAGES_PIXELS_H
#define ETUDE_IMAGES_PIXELS_H

#include "data/scratch.h"

#include <stdint.h>

enum {
  ETUDE_MAX_PIXELS = 1 << 28,
  ETUDE_MAX_SIDE = 1000000,
  ETUDE_MASK_DEPTH = sizeof(int32_t),
  ETUDE_MASK_IGNORED = -1,
};

typedef struct etude_box {
  int x, y, width, height;
} etude_box;

/** Owns nothing. */
typedef struct etude_pixels {
  int width, height;
  int depth;     /* bytes in a pixel: 1 for grey, 3 for RGB, ETUDE_MASK_DEPTH for a mask's int32 */
  size_t stride; /* bytes from one row to the next */
  uint8_t *data;
} etude_pixels;

static inline uint8_t *etude_pixels_row(const etude_pixels *pixels, int y) {
  return pixels->data + (size_t)y * pixels->stride;
}

static inline int32_t *etude_mask_row(const etude_pixels *mask, int y) {
  return (void *)etude_pixels_row(mask, y);
}

/** The grey of a colour, by ITU-R 601. */
static inline uint8_t etude_luma(const uint8_t *rgb) {
  return (uint8_t)((rgb[0] * 19595 + rgb[1] * 38470 + rgb[2] * 7471 + 0x8000) >> 16);
}

/** Refuses an empty size, and one past the limits. */
etude_status etude_check_image_size(etude_error *error, int64_t width, int64_t height);

/** The rows are uninitialised, and have no gaps between them. */
etude_status etude_pixels_new(etude_scratch *scratch, int width, int height, int depth,
                              etude_pixels *out);

/** Shares the memory. The box must lie inside. */
etude_pixels etude_pixels_part(const etude_pixels *pixels, etude_box box);

/** Which row or column each new one repeats. A negative entry asks for the fill. */
typedef struct etude_picks {
  int count;
  int *from;
} etude_picks;

/** Starts as 0, 1, 2... */
etude_status etude_picks_new(etude_scratch *scratch, int count, etude_picks *out);

/** Replaces `pixels` by a copy of the picked rows and columns. `fill` is one pixel. */
etude_status etude_pixels_pick(etude_scratch *scratch, etude_pixels *pixels, etude_picks rows,
                               etude_picks columns, const void *fill);

/** Turns grey into RGB or RGB into grey, by a copy, unless it has that many channels already. */
etude_status etude_pixels_convert(etude_scratch *scratch, etude_pixels *pixels, int channels);

#endif

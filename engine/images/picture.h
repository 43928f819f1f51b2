/* An image, and perhaps its mask, on the way through a chain of steps. Crops, one resize and flips
 * of the image are only noted, so that just the pixels that survive are decoded and computed. That
 * gives the same bits as doing each at once. */
#ifndef ETUDE_IMAGES_PICTURE_H
#define ETUDE_IMAGES_PICTURE_H

#include "images/header.h"
#include "images/taps.h"

/** What is yet to be done to the image, in this order. */
typedef struct etude_picture_view {
  etude_box crop;
  int scaled_width, scaled_height;
  etude_filter filter;
  etude_box window; /* of the scaled crop; its size is the picture's */
  bool mirrored, upside_down;
} etude_picture_view;

/** Its memory is the scratch's, or borrowed. */
typedef struct etude_picture {
  etude_scratch *scratch;
  int channels;
  etude_encoded_image encoded;
  etude_pixels image; /* without data until it is decoded */
  bool is_borrowed;
  etude_picture_view view;
  etude_pixels mask; /* without data if there is none; never written in place */
  float mean[3], std[3];
} etude_picture;

typedef struct etude_fill {
  uint8_t colour[3];
  int32_t mask;
} etude_fill;

/** Both borrow their input. `channels` is 1 or 3. */
etude_picture etude_picture_of_encoded(etude_scratch *scratch, const etude_encoded_image *encoded,
                                       int channels);
etude_picture etude_picture_of_pixels(etude_scratch *scratch, const etude_pixels *image);

static inline int etude_picture_width(const etude_picture *picture) {
  return picture->view.window.width;
}

static inline int etude_picture_height(const etude_picture *picture) {
  return picture->view.window.height;
}

/** Does all that was noted. Afterwards `image` is the picture, has no gaps between its rows, and
 *  may be written to. */
etude_status etude_picture_edit(etude_picture *picture);

/** Puts other pixels of the scratch, of the same depth, in the image's place. */
void etude_picture_replace(etude_picture *picture, etude_pixels image);

/** Lets an untouched JPEG image without a mask shrink towards this size while it is decoded. */
void etude_picture_draft(etude_picture *picture, int64_t width, int64_t height);

/* Geometry, which the mask follows. */

/** The box must lie inside. */
void etude_picture_crop(etude_picture *picture, etude_box box);
etude_status etude_picture_resize(etude_picture *picture, int64_t width, int64_t height,
                                  etude_filter filter);
etude_status etude_picture_flip(etude_picture *picture, bool vertically);
etude_status etude_picture_pick(etude_picture *picture, etude_picks rows, etude_picks columns,
                                const etude_fill *fill);

/** Writes (level / 255 - mean) / std, channels last. */
etude_status etude_picture_write(etude_picture *picture, float *out);

void etude_picture_write_mask(const etude_picture *picture, int64_t *out);

#endif

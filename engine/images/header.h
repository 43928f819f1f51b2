/* Tells from the bytes of a file what image it holds, and decodes nothing. */
#ifndef ETUDE_IMAGES_HEADER_H
#define ETUDE_IMAGES_HEADER_H

#include "images/pixels.h"

enum { ETUDE_IMAGE_MAGIC_BYTES = 16 };

typedef enum etude_image_format { ETUDE_JPEG, ETUDE_PNG } etude_image_format;

/** A JPEG or PNG file in memory, which it borrows. */
typedef struct etude_encoded_image {
  const uint8_t *bytes;
  size_t size;
  etude_image_format format;
  int stored_width, stored_height;
  int orientation;   /* EXIF's, from 1 to 8 */
  int width, height; /* once it is upright */
  int halvings;      /* that JPEG's decoder makes; the sizes above are those after them */
} etude_encoded_image;

/** Whether these first bytes are those of an image of any format, even one that we cannot read. */
bool etude_looks_like_image(const uint8_t *bytes, size_t size);

/** Goes by the first ETUDE_IMAGE_MAGIC_BYTES. The message says what the file is instead. */
etude_status etude_image_format_of(etude_error *error, const uint8_t *bytes, size_t size,
                                   etude_image_format *out);

/** Refuses an image past the limits of etude_check_image_size. */
etude_status etude_read_image_header(etude_error *error, const uint8_t *bytes, size_t size,
                                     etude_encoded_image *out);

/** Whether these last bytes are the mark that closes a file of the format. */
bool etude_is_image_end(etude_image_format format, const uint8_t *bytes, size_t size);

#define ETUDE_TRUNCATED_IMAGE "the file is truncated: its image data ends too soon"

#endif

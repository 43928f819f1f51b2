/* What libjpeg-turbo and libpng do for us. Pixels come as they are stored, not yet upright. */
#ifndef ETUDE_IMAGES_CODECS_H
#define ETUDE_IMAGES_CODECS_H

#include "images/header.h"

/** Gives grey or RGB, whichever the file has, and does little work outside the box. */
etude_status etude_decode_jpeg(etude_scratch *scratch, const etude_encoded_image *image,
                               etude_box box, etude_pixels *out);

/** Gives grey or RGB, whichever the file has, without alpha. */
etude_status etude_decode_png(etude_scratch *scratch, const etude_encoded_image *image,
                              etude_box box, etude_pixels *out);

/** Gives the file's own channels, with alpha, or its palette indices. Grey of 16 bits stays so,
 *  little-endian, and sets *is_wide. */
etude_status etude_decode_png_as_stored(etude_scratch *scratch, const etude_encoded_image *image,
                                        etude_pixels *out, bool *is_wide);

/** Gives the grey values or the palette indices, unscaled. */
etude_status etude_decode_png_mask(etude_scratch *scratch, const etude_encoded_image *image,
                                   etude_pixels *out);

#endif

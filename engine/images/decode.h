/* Turns a JPEG or PNG image into upright pixels. */
#ifndef ETUDE_IMAGES_DECODE_H
#define ETUDE_IMAGES_DECODE_H

#include "images/header.h"

/** Decodes a box of the upright image, to 1 or 3 channels. */
etude_status etude_decode_image(etude_scratch *scratch, const etude_encoded_image *image,
                                int channels, etude_box box, etude_pixels *out);

/** Has a JPEG image decoded at 1/2, 1/4 or 1/8 of its size, as long as it keeps at least this one.
 */
void etude_draft_image(etude_encoded_image *image, int64_t width, int64_t height);

/** Decodes the integers of a PNG file. */
etude_status etude_decode_mask(etude_scratch *scratch, const etude_encoded_image *image,
                               etude_pixels *out);

/** Goes through all the data to see that it is sound, which is quicker than decoding it. */
etude_status etude_verify_image(etude_scratch *scratch, const etude_encoded_image *image);

#endif

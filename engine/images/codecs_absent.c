#include "images/codecs.h"

etude_status etude_decode_png_mask(etude_scratch *scratch, const etude_encoded_image *image,
                                   etude_pixels *out) {
  (void)image;
  (void)out;
  return etude_fail(scratch->error, ETUDE_ERR_ARGUMENT,
                    "Etude was built without libjpeg-turbo and libpng; to decode images, build "
                    "with ETUDE_WITH_IMAGES=ON");
}

etude_status etude_decode_png(etude_scratch *scratch, const etude_encoded_image *image,
                              etude_box box, etude_pixels *out) {
  (void)box;
  return etude_decode_png_mask(scratch, image, out);
}

etude_status etude_decode_png_as_stored(etude_scratch *scratch, const etude_encoded_image *image,
                                        etude_pixels *out, bool *is_wide) {
  *is_wide = false;
  return etude_decode_png_mask(scratch, image, out);
}

etude_status etude_decode_jpeg(etude_scratch *scratch, const etude_encoded_image *image,
                               etude_box box, etude_pixels *out) {
  return etude_decode_png(scratch, image, box, out);
}

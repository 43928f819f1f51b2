/* The cells that hold images: Pillow's raw pixels, and JPEG and PNG files. */
#include "images/codecs.h"
#include "images/decode.h"
#include "mds/value.h"

enum { BYTE = 8, WORD = 16 };

typedef struct mode {
  const char *name;
  int channels, element;
  int colours; /* the leading channels that are grey or RGB, if any are */
} mode;

static const mode modes[] = {
    {"L", 1, BYTE, 1},
    {"RGB", 3, BYTE, 3},
    {"RGBA", 4, BYTE, 3},
    {"1", 1, BYTE, 1},
    {"LA", 2, BYTE, 1},
    {"RGBX", 4, BYTE, 3},
    {"P", 1, BYTE, 0},
    {"PA", 2, BYTE, 0},
    {"CMYK", 4, BYTE, 0},
    {"YCbCr", 3, BYTE, 0},
    {"HSV", 3, BYTE, 0},
    {"LAB", 3, BYTE, 0},
    {"I;16", 1, WORD, 0},
    {"I;16L", 1, WORD, 0},
    {"I", 1, 32 + ETUDE_MDS_SIGNED, 0},
    {"F", 1, 32 + ETUDE_MDS_FLOAT, 0},
};

static etude_status image_tensor(etude_scratch *scratch, int element, int64_t channels,
                                 int64_t width, int64_t height, etude_mds_bytes elements,
                                 etude_mds_value *out) {
  const etude_layout layout = {
      .rank = 3, .shape = {channels, height, width}, .strides = {1, width * channels, channels}};
  return etude_mds_tensor(scratch, element, layout, elements, out);
}

/* Each row starts at a byte, and has its first pixel in the top bit. */
static etude_status unpack_bits(etude_scratch *scratch, size_t width, size_t height,
                                etude_mds_bytes *cell) {
  const size_t row_bytes = (width + 7) / 8;
  if (cell->count != row_bytes * height)
    return etude_fail(scratch->error, ETUDE_ERR_DATA, "it is not of the size that its shape needs");
  uint8_t *levels = etude_scratch_take(scratch, width * height);
  if (!levels) return ETUDE_ERR_MEMORY;
  for (size_t y = 0; y < height; y++)
    for (size_t x = 0; x < width; x++)
      levels[y * width + x] = cell->data[y * row_bytes + x / 8] & 0x80 >> x % 8 ? UINT8_MAX : 0;
  *cell = (etude_mds_bytes){levels, width * height, false};
  return ETUDE_OK;
}

static etude_status decode_pixels(etude_scratch *scratch, etude_mds_bytes cell, const mode **found,
                                  etude_mds_value *out) {
  const int64_t width = (int64_t)etude_mds_take_number(&cell, sizeof(uint32_t));
  const int64_t height = (int64_t)etude_mds_take_number(&cell, sizeof(uint32_t));
  const etude_mds_bytes name =
      etude_mds_take(&cell, etude_mds_take_number(&cell, sizeof(uint32_t)));
  for (const mode *own = modes; own < modes + ETUDE_COUNT_OF(modes); own++) {
    if (strlen(own->name) != name.count || memcmp(own->name, name.data, name.count) != 0) continue;
    ETUDE_TRY(etude_check_image_size(scratch->error, width, height));
    if (*own->name == '1') ETUDE_TRY(unpack_bits(scratch, (size_t)width, (size_t)height, &cell));
    *found = own;
    return image_tensor(scratch, own->element, own->channels, width, height, cell, out);
  }
  return etude_fail(scratch->error, ETUDE_ERR_DATA, "it is not an image in a mode that is known");
}

static etude_status decode_file(etude_scratch *scratch, etude_mds_bytes cell,
                                etude_mds_value *out) {
  etude_encoded_image image;
  etude_pixels pixels = {0};
  bool is_wide = false;
  ETUDE_TRY(etude_read_image_header(scratch->error, cell.data, cell.count, &image));
  const etude_box whole = {0, 0, image.stored_width, image.stored_height};
  ETUDE_TRY(image.format == ETUDE_JPEG
                ? etude_decode_jpeg(scratch, &image, whole, &pixels)
                : etude_decode_png_as_stored(scratch, &image, &pixels, &is_wide));

  const size_t row_bytes = (size_t)pixels.width * (size_t)pixels.depth;
  for (int y = 1; y < pixels.height && pixels.stride != row_bytes; y++)
    memmove(pixels.data + (size_t)y * row_bytes, etude_pixels_row(&pixels, y), row_bytes);
  const etude_mds_bytes elements = {pixels.data, row_bytes * (size_t)pixels.height, false};
  return image_tensor(scratch, is_wide ? WORD : BYTE, is_wide ? 1 : pixels.depth, pixels.width,
                      pixels.height, elements, out);
}

etude_status etude_mds_decode_image(etude_scratch *scratch, etude_mds_form form,
                                    etude_mds_bytes cell, etude_mds_value *out) {
  const mode *unused = NULL;
  return form == ETUDE_MDS_FORM_PIXELS ? decode_pixels(scratch, cell, &unused, out)
                                       : decode_file(scratch, cell, out);
}

static etude_status take_colours(etude_scratch *scratch, const mode *own,
                                 const etude_mds_value *image, etude_pixels *out) {
  if (!own->colours)
    return etude_fail(scratch->error, ETUDE_ERR_DATA,
                      "a transform needs grey or RGB pixels, but their mode is %s", own->name);
  const int height = (int)image->layout.shape[1], width = (int)image->layout.shape[2];
  const size_t colours = (size_t)own->colours, channels = (size_t)own->channels;
  *out =
      (etude_pixels){width, height, own->colours, (size_t)width * colours, (uint8_t *)image->data};
  if (colours == channels) return ETUDE_OK;
  ETUDE_TRY(etude_pixels_new(scratch, width, height, own->colours, out));
  for (size_t i = 0; i < (size_t)width * (size_t)height; i++)
    memcpy(out->data + i * colours, (const uint8_t *)image->data + i * channels, colours);
  return ETUDE_OK;
}

etude_status etude_mds_picture(etude_scratch *scratch, const etude_mds_encoding *encoding,
                               etude_mds_bytes cell, int channels, etude_picture *out) {
  if (encoding->form != ETUDE_MDS_FORM_PIXELS) {
    etude_encoded_image image;
    ETUDE_TRY(etude_read_image_header(scratch->error, cell.data, cell.count, &image));
    *out = etude_picture_of_encoded(scratch, &image, channels);
    return ETUDE_OK;
  }
  const mode *own = NULL;
  etude_mds_value image;
  etude_pixels pixels;
  ETUDE_TRY(decode_pixels(scratch, cell, &own, &image));
  ETUDE_TRY(take_colours(scratch, own, &image, &pixels));
  ETUDE_TRY(etude_pixels_convert(scratch, &pixels, channels));
  *out = etude_picture_of_pixels(scratch, &pixels);
  return ETUDE_OK;
}

etude_status etude_mds_mask(etude_scratch *scratch, const etude_mds_encoding *encoding,
                            etude_mds_bytes cell, etude_pixels *out) {
  if (encoding->form != ETUDE_MDS_FORM_PIXELS) {
    etude_encoded_image image;
    ETUDE_TRY(etude_read_image_header(scratch->error, cell.data, cell.count, &image));
    return etude_decode_mask(scratch, &image, out);
  }
  const mode *own = NULL;
  etude_mds_value image;
  ETUDE_TRY(decode_pixels(scratch, cell, &own, &image));
  if (own->channels != 1 || etude_dtype_is_float(image.layout.dtype))
    return etude_fail(scratch->error, ETUDE_ERR_DATA,
                      "a mask needs one integer for each pixel, but its mode is %s", own->name);
  const int64_t height = image.layout.shape[1], width = image.layout.shape[2];
  ETUDE_TRY(etude_pixels_new(scratch, (int)width, (int)height, ETUDE_MASK_DEPTH, out));
  int32_t *values = etude_mask_row(out, 0);
  for (int64_t i = 0; i < width * height; i++) {
    const int32_t value = (int32_t)etude_load_integer(image.layout.dtype, image.data, i);
    values[i] = *own->name == '1' ? value != 0 : value;
  }
  return ETUDE_OK;
}

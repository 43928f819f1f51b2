#include "images/header.h"

#include <string.h>

typedef struct span {
  const uint8_t *bytes;
  size_t size;
} span;

typedef struct signature {
  const char *name;
  size_t offset, size;
  const char *bytes;
} signature;

#define SIGNATURE(name, offset, bytes)                                                             \
  { (name), (offset), sizeof(bytes) - 1, (bytes) }

static const signature starts[] = {
    [ETUDE_JPEG] = SIGNATURE("JPEG", 0, "\xFF\xD8\xFF"),
    [ETUDE_PNG] = SIGNATURE("PNG", 0, "\x89PNG\r\n\x1A\n"),
    SIGNATURE("GIF", 0, "GIF87a"),
    SIGNATURE("GIF", 0, "GIF89a"),
    SIGNATURE("WebP", 8, "WEBP"),
    SIGNATURE("HEIC", 4, "ftyphei"),
    SIGNATURE("HEIC", 4, "ftypmif1"),
    SIGNATURE("AVIF", 4, "ftypavi"),
    SIGNATURE("TIFF", 0, "II*\0"),
    SIGNATURE("TIFF", 0, "MM\0*"),
    SIGNATURE("JPEG 2000", 4, "jP  "),
    SIGNATURE("JPEG XL", 4, "JXL "),
    SIGNATURE("JPEG XL", 0, "\xFF\x0A"),
};

static const signature ends[] = {
    [ETUDE_JPEG] = SIGNATURE("JPEG", 0, "\xFF\xD9"),
    [ETUDE_PNG] = SIGNATURE("PNG", 0, "IEND\xAE\x42\x60\x82"),
};

static bool has_at(span data, size_t offset, const char *bytes, size_t size) {
  return data.size >= offset + size && memcmp(data.bytes + offset, bytes, size) == 0;
}

static const char *format_name(span file) {
  for (size_t i = 0; i < ETUDE_COUNT_OF(starts); i++)
    if (has_at(file, starts[i].offset, starts[i].bytes, starts[i].size)) return starts[i].name;
  return has_at(file, 0, "BM", 2) && has_at(file, 6, "\0\0\0\0", 4) ? "BMP" : NULL;
}

bool etude_looks_like_image(const uint8_t *bytes, size_t size) {
  return format_name((span){bytes, size}) != NULL;
}

etude_status etude_image_format_of(etude_error *error, const uint8_t *bytes, size_t size,
                                   etude_image_format *out) {
  const span file = {bytes, size};
  for (*out = ETUDE_JPEG; *out <= ETUDE_PNG; ++*out)
    if (has_at(file, 0, starts[*out].bytes, starts[*out].size)) return ETUDE_OK;
  if (size == 0) return etude_fail(error, ETUDE_ERR_DATA, "the file is empty");
  const char *name = format_name(file);
  if (!name) return etude_fail(error, ETUDE_ERR_DATA, "the file holds no JPEG or PNG image");
  return etude_fail(error, ETUDE_ERR_DATA,
                    "the image is in the %s format, but only JPEG and PNG can be read; convert it",
                    name);
}

bool etude_is_image_end(etude_image_format format, const uint8_t *bytes, size_t size) {
  const signature *end = &ends[format];
  return size >= end->size && has_at((span){bytes, size}, size - end->size, end->bytes, end->size);
}

/* Gives 0 for a number that lies past the end. */
static size_t number_at(span data, size_t offset, size_t size, bool little_endian) {
  size_t number = 0;
  if (offset + size > data.size) return 0;
  for (size_t i = 0; i < size; i++)
    number = number << 8 | data.bytes[offset + (little_endian ? size - 1 - i : i)];
  return number;
}

/* Damaged EXIF data says nothing, as in viewers. */
static int orientation_in(span exif) {
  enum { PREFIX_BYTES = 6, ENTRY_BYTES = 12, ORIENTATION_TAG = 0x0112, LONG_TYPE = 4 };
  if (has_at(exif, 0, "Exif\0\0", PREFIX_BYTES))
    exif = (span){exif.bytes + PREFIX_BYTES, exif.size - PREFIX_BYTES};
  const bool little_endian = has_at(exif, 0, "II", 2);
  const size_t directory = number_at(exif, 4, 4, little_endian);
  const size_t entries = number_at(exif, directory, 2, little_endian);
  for (size_t i = 0; i < entries; i++) {
    const size_t entry = directory + 2 + i * ENTRY_BYTES;
    if (number_at(exif, entry, 2, little_endian) != ORIENTATION_TAG) continue;
    const size_t size = number_at(exif, entry + 2, 2, little_endian) == LONG_TYPE ? 4 : 2;
    const size_t value = number_at(exif, entry + 8, size, little_endian);
    return value <= 8 ? (int)value : 0;
  }
  return 0;
}

static etude_status set_size(etude_error *error, etude_encoded_image *image, size_t width,
                             size_t height) {
  ETUDE_TRY(etude_check_image_size(error, (int64_t)width, (int64_t)height));
  image->stored_width = (int)width;
  image->stored_height = (int)height;
  return ETUDE_OK;
}

static bool starts_frame(uint8_t marker) {
  enum { HUFFMAN_TABLE = 0xC4, RESERVED = 0xC8, ARITHMETIC_TABLE = 0xCC };
  return (marker & 0xF0) == 0xC0 && marker != HUFFMAN_TABLE && marker != RESERVED &&
         marker != ARITHMETIC_TABLE;
}

static bool has_length(uint8_t marker) {
  return marker >= 0xC0 && marker != 0xFF && (marker < 0xD0 || marker > 0xD9);
}

static etude_status read_jpeg(etude_error *error, span file, etude_encoded_image *image) {
  enum { START_OF_SCAN = 0xDA, APPLICATION_1 = 0xE1 };
  for (size_t at = 2; at + 4 <= file.size;) {
    const uint8_t marker = file.bytes[at + 1];
    if (file.bytes[at] != 0xFF || !has_length(marker)) { /* decoders pass over stray bytes */
      at++;
      continue;
    }
    const size_t length = number_at(file, at + 2, 2, false);
    if (at + 2 + length > file.size) break;
    const span segment = {file.bytes + at + 4, length < 2 ? 0 : length - 2};
    if (marker == START_OF_SCAN && image->stored_width) return ETUDE_OK;
    if (marker == START_OF_SCAN)
      return etude_fail(error, ETUDE_ERR_DATA, "the JPEG data is damaged (it states no size)");
    if (starts_frame(marker))
      ETUDE_TRY(
          set_size(error, image, number_at(segment, 3, 2, false), number_at(segment, 1, 2, false)));
    if (marker == APPLICATION_1 && !image->orientation && has_at(segment, 0, "Exif", 4))
      image->orientation = orientation_in(segment);
    at += 4 + segment.size;
  }
  return etude_fail(error, ETUDE_ERR_DATA, ETUDE_TRUNCATED_IMAGE);
}

static etude_status read_png(etude_error *error, span file, etude_encoded_image *image) {
  enum { FIRST_CHUNK = 8, FRAME_BYTES = 12, SIZE_END = 24 };
  if (file.size < SIZE_END) return etude_fail(error, ETUDE_ERR_DATA, ETUDE_TRUNCATED_IMAGE);
  if (!has_at(file, FIRST_CHUNK + 4, "IHDR", 4))
    return etude_fail(error, ETUDE_ERR_DATA, "the PNG data is damaged (it states no size)");
  ETUDE_TRY(set_size(error, image, number_at(file, 16, 4, false), number_at(file, 20, 4, false)));

  /* The EXIF chunk may come after the pixels. */
  for (size_t at = FIRST_CHUNK; at < file.size && !image->orientation;) {
    const size_t length = number_at(file, at, 4, false);
    if (at + FRAME_BYTES + length > file.size) break;
    if (has_at(file, at + 4, "eXIf", 4))
      image->orientation = orientation_in((span){file.bytes + at + 8, length});
    at += FRAME_BYTES + length;
  }
  return ETUDE_OK;
}

etude_status etude_read_image_header(etude_error *error, const uint8_t *bytes, size_t size,
                                     etude_encoded_image *out) {
  etude_encoded_image image = {.bytes = bytes, .size = size};
  ETUDE_TRY(etude_image_format_of(error, bytes, size, &image.format));
  const span file = {bytes, size};
  ETUDE_TRY(image.format == ETUDE_JPEG ? read_jpeg(error, file, &image)
                                       : read_png(error, file, &image));
  if (!image.orientation) image.orientation = 1;
  const bool lies_sideways = image.orientation >= 5;
  image.width = lies_sideways ? image.stored_height : image.stored_width;
  image.height = lies_sideways ? image.stored_width : image.stored_height;
  *out = image;
  return ETUDE_OK;
}

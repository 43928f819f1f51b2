/* libpng reports a failure by a long jump. Only its own state and the scratch own anything then. */
#include "images/codecs.h"

#include <png.h>
#include <string.h>

typedef enum purpose { AS_COLOURS, AS_MASK, AS_STORED } purpose;

typedef struct decoder {
  etude_scratch *scratch;
  const etude_encoded_image *image;
  size_t position;
  int rows_needed;
  purpose purpose;
  int bit_depth;
  etude_pixels rows;
  etude_status status;
} decoder;

static _Noreturn void give_up(png_structp png, png_const_charp reason) {
  decoder *self = png_get_error_ptr(png);
  if (!self->status)
    self->status =
        etude_fail(self->scratch->error, ETUDE_ERR_DATA, "the PNG data is damaged (%s)", reason);
  png_longjmp(png, 1);
}

static void ignore_warning(png_structp png, png_const_charp reason) {
  (void)png;
  (void)reason;
}

static png_voidp allocate(png_structp png, png_alloc_size_t bytes) {
  decoder *self = png_get_mem_ptr(png);
  void *memory = etude_allocate_aligned(self->scratch->allocator, bytes, sizeof(max_align_t));
  if (!memory)
    self->status = etude_fail(self->scratch->error, ETUDE_ERR_MEMORY, "out of memory to decode it");
  return memory;
}

static void release(png_structp png, png_voidp memory) {
  const decoder *self = png_get_mem_ptr(png);
  etude_free(self->scratch->allocator, memory);
}

static void supply(png_structp png, png_bytep into, size_t bytes) {
  decoder *self = png_get_io_ptr(png);
  if (bytes > self->image->size - self->position) {
    self->status = etude_fail(self->scratch->error, ETUDE_ERR_DATA, ETUDE_TRUNCATED_IMAGE);
    png_longjmp(png, 1);
  }
  memcpy(into, self->image->bytes + self->position, bytes);
  self->position += bytes;
}

static void ask_for_stored(png_structp png, png_infop info) {
  png_set_packing(png);
  if (png_get_color_type(png, info) != PNG_COLOR_TYPE_GRAY)
    png_set_strip_16(png);
  else if (png_get_bit_depth(png, info) < 8)
    png_set_expand_gray_1_2_4_to_8(png);
  else
    png_set_swap(png);
}

static etude_status read_rows(decoder *self, png_structp png, png_infop info) {
  png_set_read_fn(png, self, supply);
  png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, NULL, -1); /* text, profiles, gamma */
  png_read_info(png, info);
  if (self->purpose == AS_STORED) {
    ask_for_stored(png, info);
  } else if (self->purpose == AS_MASK) {
    png_set_packing(png);
  } else {
    png_set_expand(png);
    png_set_strip_16(png);
  }
  if (self->purpose != AS_STORED) png_set_strip_alpha(png);
  const int passes = png_set_interlace_handling(png);
  png_read_update_info(png, info);

  self->bit_depth = png_get_bit_depth(png, info);
  const int depth = png_get_channels(png, info) * self->bit_depth / 8;
  const int height = passes > 1 ? self->image->stored_height : self->rows_needed;
  ETUDE_TRY(etude_pixels_new(self->scratch, self->image->stored_width, height, depth, &self->rows));
  for (int pass = 0; pass < passes; pass++)
    for (int y = 0; y < height; y++) png_read_row(png, etude_pixels_row(&self->rows, y), NULL);
  return ETUDE_OK;
}

static void read_guarded(decoder *self, png_structp png, png_infop info) {
  if (setjmp(png_jmpbuf(png))) return;
  self->status = read_rows(self, png, info);
}

static etude_status decode(decoder *self) {
  png_structp png = png_create_read_struct_2(PNG_LIBPNG_VER_STRING, self, give_up, ignore_warning,
                                             self, allocate, release);
  png_infop info = png ? png_create_info_struct(png) : NULL;
  if (info)
    read_guarded(self, png, info);
  else
    self->status = etude_fail(self->scratch->error, ETUDE_ERR_MEMORY, "out of memory to decode it");
  png_destroy_read_struct(&png, &info, NULL);
  return self->status;
}

etude_status etude_decode_png(etude_scratch *scratch, const etude_encoded_image *image,
                              etude_box box, etude_pixels *out) {
  decoder self = {.scratch = scratch, .image = image, .rows_needed = box.y + box.height};
  ETUDE_TRY(decode(&self));
  *out = etude_pixels_part(&self.rows, box);
  return ETUDE_OK;
}

etude_status etude_decode_png_as_stored(etude_scratch *scratch, const etude_encoded_image *image,
                                        etude_pixels *out, bool *is_wide) {
  decoder self = {.scratch = scratch,
                  .image = image,
                  .rows_needed = image->stored_height,
                  .purpose = AS_STORED};
  ETUDE_TRY(decode(&self));
  *out = self.rows;
  *is_wide = self.bit_depth > 8;
  return ETUDE_OK;
}

etude_status etude_decode_png_mask(etude_scratch *scratch, const etude_encoded_image *image,
                                   etude_pixels *out) {
  decoder self = {
      .scratch = scratch, .image = image, .rows_needed = image->stored_height, .purpose = AS_MASK};
  ETUDE_TRY(decode(&self));
  const etude_pixels rows = self.rows;
  const int value_bytes = self.bit_depth / 8;
  ETUDE_TRY(etude_pixels_new(scratch, rows.width, rows.height, ETUDE_MASK_DEPTH, out));
  for (int y = 0; y < rows.height; y++) {
    const uint8_t *pixel = etude_pixels_row(&rows, y);
    int32_t *values = etude_mask_row(out, y);
    for (int x = 0; x < rows.width; x++, pixel += rows.depth) {
      values[x] = value_bytes == 2 ? pixel[0] << 8 | pixel[1] : pixel[0];
      /* Editors save grey as RGB, whose channels are then equal. */
      for (int byte = value_bytes; byte < rows.depth; byte++)
        if (pixel[byte] != pixel[byte - value_bytes])
          return etude_fail(scratch->error, ETUDE_ERR_DATA,
                            "the mask is in colour, which does not say what number each class "
                            "has; save it in grey or with a palette");
    }
  }
  return ETUDE_OK;
}

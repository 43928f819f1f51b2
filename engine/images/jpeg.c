/* libjpeg reports a failure by a long jump. Only its own state and the scratch own anything then.
 */
#include "images/codecs.h"

#include <setjmp.h>
#include <stdio.h>

#include <jerror.h>
#include <jpeglib.h>

enum {
  MAX_SCANS = 500,   /* real files have about ten, and each is a pass over the whole image */
  CHROMA_MARGIN = 4, /* colour is interpolated between columns, but not across a crop's edge */
  ROWS_AT_ONCE = 16,
};

typedef struct decoder {
  struct jpeg_decompress_struct jpeg;
  struct jpeg_error_mgr errors;
  struct jpeg_progress_mgr progress;
  etude_error *error;
  etude_status status;
  jmp_buf escape;
} decoder;

static _Noreturn void give_up(j_common_ptr jpeg) {
  decoder *self = jpeg->client_data;
  char reason[JMSG_LENGTH_MAX];
  jpeg->err->format_message(jpeg, reason);
  if (jpeg->err->msg_code == JWRN_JPEG_EOF)
    self->status = etude_fail(self->error, ETUDE_ERR_DATA, ETUDE_TRUNCATED_IMAGE);
  else if (jpeg->err->msg_code == JERR_OUT_OF_MEMORY)
    self->status = etude_fail(self->error, ETUDE_ERR_MEMORY, "out of memory to decode it");
  else
    self->status = etude_fail(self->error, ETUDE_ERR_DATA,
                              "the JPEG data is damaged or of an unusual kind (%s)", reason);
  longjmp(self->escape, 1);
}

/* After these warnings the library would make pixels up. The others are harmless. */
static void judge_warning(j_common_ptr jpeg, int level) {
  (void)level;
  const int code = jpeg->err->msg_code;
  if (code == JWRN_JPEG_EOF || code == JWRN_HIT_MARKER || code == JWRN_HUFF_BAD_CODE ||
      code == JWRN_MUST_RESYNC)
    give_up(jpeg);
}

static void count_scans(j_common_ptr jpeg) {
  decoder *self = jpeg->client_data;
  if (self->jpeg.input_scan_number <= MAX_SCANS) return;
  self->status = etude_fail(self->error, ETUDE_ERR_DATA,
                            "the JPEG data is past the limit of %d scans", MAX_SCANS);
  longjmp(self->escape, 1);
}

/* In place. Adobe's programs, whose marker says so, store each ink's absence. */
static void inks_to_rgb(etude_pixels *pixels, bool is_inverted) {
  const int flip = is_inverted ? 0xFF : 0;
  for (int y = 0; y < pixels->height; y++) {
    uint8_t *row = etude_pixels_row(pixels, y);
    for (int x = 0; x < pixels->width; x++) {
      const int light = 255 - (row[4 * x + 3] ^ flip);
      for (int ink = 0; ink < 3; ink++)
        row[3 * x + ink] = (uint8_t)(light - ((row[4 * x + ink] ^ flip) * light + 127) / 255);
    }
  }
  pixels->depth = 3;
}

static void read_rows(j_decompress_ptr jpeg, const etude_pixels *into) {
  for (int y = 0; y < into->height;) {
    JSAMPROW rows[ROWS_AT_ONCE];
    JDIMENSION count = 0;
    for (; count < ROWS_AT_ONCE && y + (int)count < into->height; count++)
      rows[count] = etude_pixels_row(into, y + (int)count);
    y += (int)jpeg_read_scanlines(jpeg, rows, count);
  }
}

static etude_status decode(j_decompress_ptr jpeg, etude_scratch *scratch,
                           const etude_encoded_image *image, etude_box box, etude_pixels *out) {
  jpeg_mem_src(jpeg, image->bytes, image->size);
  (void)jpeg_read_header(jpeg, TRUE);
  jpeg->scale_num = 1;
  jpeg->scale_denom = 1U << image->halvings;
  jpeg_calc_output_dimensions(jpeg);
  if ((int)jpeg->output_width != image->stored_width ||
      (int)jpeg->output_height != image->stored_height || jpeg->out_color_space == JCS_UNKNOWN)
    return etude_fail(scratch->error, ETUDE_ERR_DATA,
                      "the JPEG data is damaged (its size or its colours are unclear)");
  (void)jpeg_start_decompress(jpeg);

  JDIMENSION left = (JDIMENSION)(box.x > CHROMA_MARGIN ? box.x - CHROMA_MARGIN : 0);
  const JDIMENSION right = (JDIMENSION)(box.x + box.width + CHROMA_MARGIN);
  JDIMENSION width = (right < jpeg->output_width ? right : jpeg->output_width) - left;
  jpeg_crop_scanline(jpeg, &left, &width); /* widens it to whole blocks */
  if (box.y > 0) (void)jpeg_skip_scanlines(jpeg, (JDIMENSION)box.y);

  etude_pixels rows;
  ETUDE_TRY(etude_pixels_new(scratch, (int)width, box.height, jpeg->output_components, &rows));
  read_rows(jpeg, &rows);
  if (jpeg->out_color_space == JCS_CMYK) inks_to_rgb(&rows, jpeg->saw_Adobe_marker);
  *out = etude_pixels_part(&rows, (etude_box){box.x - (int)left, 0, box.width, box.height});
  return ETUDE_OK;
}

static void decode_guarded(decoder *self, etude_scratch *scratch, const etude_encoded_image *image,
                           const etude_box *box, etude_pixels *out) {
  if (setjmp(self->escape)) return;
  jpeg_create_decompress(&self->jpeg);
  self->jpeg.progress = &self->progress;
  self->status = decode(&self->jpeg, scratch, image, *box, out);
}

etude_status etude_decode_jpeg(etude_scratch *scratch, const etude_encoded_image *image,
                               etude_box box, etude_pixels *out) {
  decoder self = {.error = scratch->error, .progress.progress_monitor = count_scans};
  self.jpeg.client_data = &self;
  self.jpeg.err = jpeg_std_error(&self.errors);
  self.errors.error_exit = give_up;
  self.errors.emit_message = judge_warning;
  decode_guarded(&self, scratch, image, &box, out);
  jpeg_destroy_decompress(&self.jpeg);
  return self.status;
}

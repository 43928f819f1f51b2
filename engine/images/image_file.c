#include "images/image_file.h"

#include "formats/regular_file.h"
#include "images/decode.h"

enum { HEAD_BYTES = 80 << 10, MAX_FILE_BYTES = INT32_MAX }; /* the head has room for EXIF data */

typedef struct open_file {
  etude_scratch *scratch;
  etude_regular_file stored;
  etude_image_format format;
  bool is_other;
} open_file;

etude_status etude_blame_file(etude_error *error, const char *path, etude_status status) {
  return status ? etude_fail(error, status, "%s: %s", path, error->message) : ETUDE_OK;
}

static size_t at_most(size_t bytes, size_t limit) {
  return bytes < limit ? bytes : limit;
}

static etude_status read_at(const open_file *file, uint8_t *into, size_t offset, size_t bytes) {
  return etude_regular_file_read_all(&file->stored, file->scratch->error, offset, into, bytes);
}

/* Looks at the first bytes, so that a video among the photos is not read whole. */
static etude_status start(open_file *file, const char *path) {
  etude_error *error = file->scratch->error;
  ETUDE_TRY(etude_regular_file_open(error, path, &file->stored));

  uint8_t magic[ETUDE_IMAGE_MAGIC_BYTES];
  const size_t count = at_most(file->stored.bytes, sizeof magic);
  ETUDE_TRY(read_at(file, magic, 0, count));
  file->is_other = !etude_looks_like_image(magic, count);
  etude_status status = etude_image_format_of(error, magic, count, &file->format);
  if (!status && file->stored.bytes > MAX_FILE_BYTES)
    status = etude_fail(error, ETUDE_ERR_DATA, "the file is past the limit of 2 GiB");
  return etude_blame_file(error, file->stored.path, status);
}

static etude_status load(const open_file *file, size_t count, etude_encoded_image *out) {
  etude_error *error = file->scratch->error;
  uint8_t *bytes = etude_scratch_take(file->scratch, count);
  if (!bytes) return etude_blame_file(error, file->stored.path, ETUDE_ERR_MEMORY);
  ETUDE_TRY(read_at(file, bytes, 0, count));
  return etude_blame_file(error, file->stored.path,
                          etude_read_image_header(error, bytes, count, out));
}

etude_status etude_load_image_file(etude_scratch *scratch, const char *path,
                                   etude_encoded_image *out) {
  open_file file = {.scratch = scratch};
  etude_status status = start(&file, path);
  if (!status) status = load(&file, file.stored.bytes, out);
  etude_regular_file_close(&file.stored);
  return status;
}

static bool has_sound_ends(const open_file *file) {
  uint8_t tail[ETUDE_IMAGE_MAGIC_BYTES];
  const size_t count = at_most(file->stored.bytes, sizeof tail);
  etude_encoded_image head;
  return !read_at(file, tail, file->stored.bytes - count, count) &&
         etude_is_image_end(file->format, tail, count) &&
         !load(file, at_most(file->stored.bytes, HEAD_BYTES), &head);
}

static etude_status check(const open_file *file, bool thorough) {
  if (!thorough && has_sound_ends(file)) return ETUDE_OK;
  etude_encoded_image image; /* phones append data of their own, so an odd end proves nothing */
  ETUDE_TRY(load(file, file->stored.bytes, &image));
  return etude_blame_file(file->scratch->error, file->stored.path,
                          etude_verify_image(file->scratch, &image));
}

etude_status etude_check_image_file(etude_scratch *scratch, const char *path, bool thorough,
                                    bool *is_other) {
  open_file file = {.scratch = scratch};
  etude_status status = start(&file, path);
  if (!status) status = check(&file, thorough);
  etude_regular_file_close(&file.stored);
  *is_other = file.is_other;
  return status;
}

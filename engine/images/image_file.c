#include "images/image_file.h"

#include "formats/os_error.h"
#include "images/decode.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum { HEAD_BYTES = 80 << 10, MAX_FILE_BYTES = INT32_MAX }; /* the head has room for EXIF data */

typedef struct open_file {
  etude_scratch *scratch;
  const char *path;
  int descriptor;
  size_t size;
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
  etude_error *error = file->scratch->error;
  for (size_t got = 0; got < bytes;) {
    const ssize_t count = pread(file->descriptor, into + got, bytes - got, (off_t)(offset + got));
    if (count > 0)
      got += (size_t)count;
    else if (count == 0)
      return etude_fail(error, ETUDE_ERR_IO, "%s: it shrank while it was read", file->path);
    else if (errno != EINTR)
      return etude_fail_os(error, "read it", file->path);
  }
  return ETUDE_OK;
}

/* Looks at the first bytes, so that a video among the photos is not read whole. */
static etude_status start(open_file *file) {
  etude_error *error = file->scratch->error;
  struct stat facts;
  file->descriptor = open(file->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
  if (file->descriptor < 0 || fstat(file->descriptor, &facts) != 0)
    return etude_fail_os(error, "open it", file->path);
  if (!S_ISREG(facts.st_mode))
    return etude_fail(error, ETUDE_ERR_IO, "%s: an image is needed, but this is no plain file",
                      file->path);
  file->size = (size_t)facts.st_size;

  uint8_t magic[ETUDE_IMAGE_MAGIC_BYTES];
  const size_t count = at_most(file->size, sizeof magic);
  ETUDE_TRY(read_at(file, magic, 0, count));
  file->is_other = !etude_looks_like_image(magic, count);
  etude_status status = etude_image_format_of(error, magic, count, &file->format);
  if (!status && file->size > MAX_FILE_BYTES)
    status = etude_fail(error, ETUDE_ERR_DATA, "the file is past the limit of 2 GiB");
  return etude_blame_file(error, file->path, status);
}

static etude_status load(const open_file *file, size_t count, etude_encoded_image *out) {
  etude_error *error = file->scratch->error;
  uint8_t *bytes = etude_scratch_take(file->scratch, count);
  if (!bytes) return etude_blame_file(error, file->path, ETUDE_ERR_MEMORY);
  ETUDE_TRY(read_at(file, bytes, 0, count));
  return etude_blame_file(error, file->path, etude_read_image_header(error, bytes, count, out));
}

static void finish(const open_file *file) {
  if (file->descriptor >= 0) (void)close(file->descriptor);
}

etude_status etude_load_image_file(etude_scratch *scratch, const char *path,
                                   etude_encoded_image *out) {
  open_file file = {.scratch = scratch, .path = path};
  etude_status status = start(&file);
  if (!status) status = load(&file, file.size, out);
  finish(&file);
  return status;
}

static bool has_sound_ends(const open_file *file) {
  uint8_t tail[ETUDE_IMAGE_MAGIC_BYTES];
  const size_t count = at_most(file->size, sizeof tail);
  etude_encoded_image head;
  return !read_at(file, tail, file->size - count, count) &&
         etude_is_image_end(file->format, tail, count) &&
         !load(file, at_most(file->size, HEAD_BYTES), &head);
}

static etude_status check(const open_file *file, bool thorough) {
  if (!thorough && has_sound_ends(file)) return ETUDE_OK;
  etude_encoded_image image; /* phones append data of their own, so an odd end proves nothing */
  ETUDE_TRY(load(file, file->size, &image));
  return etude_blame_file(file->scratch->error, file->path,
                          etude_verify_image(file->scratch, &image));
}

etude_status etude_check_image_file(etude_scratch *scratch, const char *path, bool thorough,
                                    bool *is_other) {
  open_file file = {.scratch = scratch, .path = path};
  etude_status status = start(&file);
  if (!status) status = check(&file, thorough);
  finish(&file);
  *is_other = file.is_other;
  return status;
}

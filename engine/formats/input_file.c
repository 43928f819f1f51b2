#include "formats/input_file.h"

#include "formats/regular_file.h"

#ifdef ETUDE_WITH_ZLIB
#include <zlib.h>
#endif

enum {
  PACKED_BYTES = 64 << 10, /* what this unpacks to is still in cache when zlib sums it */
  LARGEST_STEP = 1 << 30,
  BEST_DEFLATE_RATIO = 1032,
};

static const unsigned char gzip_magic[] = {0x1F, 0x8B};

struct etude_input_file {
  const etude_allocator *allocator;
  etude_error *error;
  etude_regular_file stored;
  uint64_t position; /* in that */
  bool gzipped;
#ifdef ETUDE_WITH_ZLIB
  z_stream stream;
  bool between_members; /* a gzip file is one or more of them */
  unsigned char packed[PACKED_BYTES];
#endif
};

static etude_status read_stored(etude_input_file *file, void *buffer, size_t bytes, size_t *got) {
  ETUDE_TRY(
      etude_regular_file_read(&file->stored, file->error, file->position, buffer, bytes, got));
  file->position += *got;
  return ETUDE_OK;
}

#ifdef ETUDE_WITH_ZLIB

static void *zlib_allocate(void *user, unsigned count, unsigned item_bytes) {
  const etude_input_file *file = user;
  return etude_allocate(file->allocator, count, item_bytes);
}

static void zlib_release(void *user, void *memory) {
  const etude_input_file *file = user;
  etude_free(file->allocator, memory);
}

static etude_status explain_zlib(etude_input_file *file, int result) {
  if (result == Z_MEM_ERROR)
    return etude_fail(file->error, ETUDE_ERR_MEMORY, "%s: out of memory to unpack it",
                      file->stored.path);
  return etude_fail(file->error, ETUDE_ERR_DATA, "%s: the gzip data is damaged (%s)",
                    file->stored.path, file->stream.msg ? file->stream.msg : zError(result));
}

static etude_status start_gzip(etude_input_file *file) {
  const int gzip_only = 16;
  file->stream = (z_stream){.zalloc = zlib_allocate, .zfree = zlib_release, .opaque = file};
  const int result = inflateInit2(&file->stream, MAX_WBITS + gzip_only);
  return result == Z_OK ? ETUDE_OK : explain_zlib(file, result);
}

static void end_gzip(etude_input_file *file) {
  (void)inflateEnd(&file->stream);
}

static etude_status refill(etude_input_file *file) {
  size_t count = 0;
  ETUDE_TRY(read_stored(file, file->packed, sizeof file->packed, &count));
  file->stream.next_in = file->packed;
  file->stream.avail_in = (unsigned)count;
  return ETUDE_OK;
}

static etude_status read_gzip(etude_input_file *file, void *buffer, size_t bytes, size_t *got) {
  z_stream *stream = &file->stream;
  *got = 0;
  while (*got < bytes) {
    if (stream->avail_in == 0) ETUDE_TRY(refill(file));
    if (file->between_members) {
      if (stream->avail_in == 0) break;
      if (*stream->next_in == 0) { /* padding, which gzip itself skips too */
        stream->next_in++;
        stream->avail_in--;
        continue;
      }
      (void)inflateReset(stream);
    }

    stream->next_out = (unsigned char *)buffer + *got;
    stream->avail_out = bytes - *got < LARGEST_STEP ? (unsigned)(bytes - *got) : LARGEST_STEP;
    const int result = inflate(stream, Z_NO_FLUSH);
    *got = (size_t)(stream->next_out - (unsigned char *)buffer);
    file->between_members = result == Z_STREAM_END;
    if (result == Z_BUF_ERROR)
      return etude_fail(file->error, ETUDE_ERR_DATA,
                        "%s: the file is truncated: its gzip data ends too soon",
                        file->stored.path);
    if (result != Z_OK && result != Z_STREAM_END) return explain_zlib(file, result);
  }
  return ETUDE_OK;
}

#else

static etude_status start_gzip(etude_input_file *file) {
  return etude_fail(file->error, ETUDE_ERR_DATA,
                    "%s: the file is gzipped, but Etude was built without zlib; unpack it with "
                    "gunzip, or build with ETUDE_WITH_ZLIB=ON",
                    file->stored.path);
}

static void end_gzip(etude_input_file *file) {
  (void)file;
}

static etude_status read_gzip(etude_input_file *file, void *buffer, size_t bytes, size_t *got) {
  (void)buffer;
  (void)bytes;
  *got = 0;
  return start_gzip(file);
}

#endif

static etude_status start(etude_input_file *file, const char *path) {
  ETUDE_TRY(etude_regular_file_open(file->error, path, &file->stored));
  unsigned char first[sizeof gzip_magic] = {0};
  size_t got = 0;
  ETUDE_TRY(etude_regular_file_read(&file->stored, file->error, 0, first, sizeof first, &got));
  file->gzipped = first[0] == gzip_magic[0] && first[1] == gzip_magic[1];
  return file->gzipped ? start_gzip(file) : ETUDE_OK;
}

etude_status etude_input_file_open(const etude_allocator *allocator, etude_error *error,
                                   const char *path, etude_input_file **out) {
  etude_input_file *file = etude_allocate(allocator, 1, sizeof *file);
  if (!file) return etude_fail(error, ETUDE_ERR_MEMORY, "%s: out of memory to open it", path);
  file->allocator = allocator;
  file->error = error;
  const etude_status status = start(file, path);
  if (status)
    etude_input_file_close(file);
  else
    *out = file;
  return status;
}

uint64_t etude_input_file_limit(const etude_input_file *file) {
  const uint64_t ratio = file->gzipped ? BEST_DEFLATE_RATIO : 1;
  uint64_t limit = 0;
  return __builtin_mul_overflow(file->stored.bytes, ratio, &limit) ? UINT64_MAX : limit;
}

etude_status etude_input_file_read(etude_input_file *file, void *buffer, size_t bytes,
                                   size_t *got) {
  return file->gzipped ? read_gzip(file, buffer, bytes, got)
                       : read_stored(file, buffer, bytes, got);
}

void etude_input_file_close(etude_input_file *file) {
  if (!file) return;
  if (file->gzipped) end_gzip(file);
  etude_regular_file_close(&file->stored);
  etude_free(file->allocator, file);
}

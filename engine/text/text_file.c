#include "text/text_file.h"

#include "formats/input_file.h"
#include "text/decoder.h"

#include <inttypes.h>
#include <string.h>

enum { BLOCK_BYTES = 64 << 10 };

const char *const etude_encoding_names[] = {
    "auto", "utf-8", "utf-16le", "utf-16be", "windows-1252", NULL,
};

struct etude_text_file {
  const etude_allocator *allocator;
  etude_input_file *input;
  etude_text_decoder decoder;
  bool ended;
  size_t raw_bytes; /* that the decoder left for the next block */
  etude_span unread;
  int64_t line, next_line;
  etude_byte_list joined; /* a line that lies in several blocks */
  unsigned char raw[BLOCK_BYTES];
  char decoded[BLOCK_BYTES * ETUDE_DECODER_GROWTH];
  char path[];
};

etude_status etude_text_file_open(const etude_allocator *allocator, etude_error *error,
                                  const char *path, etude_encoding encoding,
                                  etude_text_file **out) {
  const size_t path_bytes = strlen(path) + 1;
  etude_text_file *file = etude_allocate(allocator, 1, sizeof *file + path_bytes);
  if (!file) return etude_fail(error, ETUDE_ERR_MEMORY, "%s: out of memory to open it", path);
  memcpy(file->path, path, path_bytes);
  file->allocator = allocator;
  file->decoder =
      (etude_text_decoder){.error = error, .path = file->path, .encoding = encoding, .line = 1};
  file->next_line = 1;

  const etude_status status = etude_input_file_open(allocator, error, file->path, &file->input);
  if (status)
    etude_text_file_close(file);
  else
    *out = file;
  return status;
}

/* Leaves nothing unread only at the end. */
static etude_status refill(etude_text_file *file) {
  while (!file->unread.bytes && !file->ended) {
    size_t got = 0;
    ETUDE_TRY(etude_input_file_read(file->input, file->raw + file->raw_bytes,
                                    BLOCK_BYTES - file->raw_bytes, &got));
    const size_t bytes = file->raw_bytes + got;
    file->ended = bytes < BLOCK_BYTES;

    size_t used = 0;
    file->unread.text = file->decoded;
    ETUDE_TRY(etude_decode(&file->decoder, file->raw, bytes, file->ended, file->decoded, &used,
                           &file->unread.bytes));
    file->raw_bytes = bytes - used;
    memmove(file->raw, file->raw + used, file->raw_bytes);
  }
  return ETUDE_OK;
}

etude_status etude_text_file_chunk(etude_text_file *file, etude_span *chunk) {
  ETUDE_TRY(refill(file));
  *chunk = file->unread.bytes ? file->unread : (etude_span){0};
  file->unread.bytes = 0;
  file->line = file->next_line;
  file->next_line = file->decoder.line;
  return ETUDE_OK;
}

static etude_status join(etude_text_file *file, etude_span piece) {
  if (file->joined.count + piece.bytes > ETUDE_MAX_LINE_BYTES)
    return etude_fail(file->decoder.error, ETUDE_ERR_DATA,
                      "%s: line %" PRId64 " is longer than the limit of %d MiB", file->path,
                      file->line, ETUDE_MAX_LINE_BYTES >> 20);
  if (!etude_append_bytes(file->allocator, &file->joined, piece))
    return etude_fail(file->decoder.error, ETUDE_ERR_MEMORY, "%s: out of memory for line %" PRId64,
                      file->path, file->line);
  return ETUDE_OK;
}

etude_status etude_text_file_line(etude_text_file *file, etude_span *line) {
  *line = (etude_span){0};
  file->joined.count = 0;
  file->line = file->next_line;
  for (const char *end = NULL; !end;) {
    ETUDE_TRY(refill(file));
    if (!file->unread.bytes) break;
    *line = file->unread;
    end = memchr(line->text, '\n', line->bytes);
    if (end) line->bytes = (size_t)(end - line->text);
    const size_t taken = line->bytes + (end != NULL);
    file->unread = (etude_span){line->text + taken, file->unread.bytes - taken};
    if (end && !file->joined.count) break;
    ETUDE_TRY(join(file, *line));
    *line = (etude_span){file->joined.items, file->joined.count};
  }
  file->next_line += line->text != NULL;
  return ETUDE_OK;
}

int64_t etude_text_file_line_number(const etude_text_file *file) {
  return file->line;
}

const char *etude_text_file_path(const etude_text_file *file) {
  return file->path;
}

void etude_text_file_close(etude_text_file *file) {
  if (!file) return;
  etude_input_file_close(file->input);
  etude_free(file->allocator, file->joined.items);
  etude_free(file->allocator, file);
}

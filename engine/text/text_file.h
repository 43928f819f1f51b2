/* Streams a text file of any size, gzipped or not, as valid UTF-8 with LF line ends, no BOM and
 * no zero byte. CRLF and a lone CR both end a line. Every message starts with the path. */
#ifndef ETUDE_TEXT_TEXT_FILE_H
#define ETUDE_TEXT_TEXT_FILE_H

#include "base/status.h"
#include "formats/byte_list.h"

#include <stdint.h>

enum { ETUDE_MAX_LINE_BYTES = 64 << 20 };

typedef enum etude_encoding {
  ETUDE_ENCODING_AUTO, /* by the BOM, else by zero bytes, else by the first byte above 127 */
  ETUDE_ENCODING_UTF8,
  ETUDE_ENCODING_UTF16_LE,
  ETUDE_ENCODING_UTF16_BE,
  ETUDE_ENCODING_WINDOWS_1252,
} etude_encoding;

/** "auto", "utf-8", "utf-16le", "utf-16be", "windows-1252", and then NULL. */
extern const char *const etude_encoding_names[];

typedef struct etude_text_file etude_text_file;

/** Copies `path`, and borrows `error` until the file is closed. The caller owns *out. */
etude_status etude_text_file_open(const etude_allocator *allocator, etude_error *error,
                                  const char *path, etude_encoding encoding, etude_text_file **out);

/** Gives the next piece, of whole characters and under 256 KB, until the next call on the file.
 *  Lines may be of any length. At the end chunk->text is NULL. */
etude_status etude_text_file_chunk(etude_text_file *file, etude_span *chunk);

/** Gives the next line without its end, until the next call on the file. Refuses one that is longer
 *  than ETUDE_MAX_LINE_BYTES. At the end line->text is NULL. */
etude_status etude_text_file_line(etude_text_file *file, etude_span *line);

/** The line, from 1, on which the last chunk or line started. */
int64_t etude_text_file_line_number(const etude_text_file *file);

const char *etude_text_file_path(const etude_text_file *file);

/** Accepts NULL. */
void etude_text_file_close(etude_text_file *file);

#endif

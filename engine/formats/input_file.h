/* Reads a file from start to end, unpacking it if its first bytes say that it is gzipped.
 * Every message starts with the path. */
#ifndef ETUDE_FORMATS_INPUT_FILE_H
#define ETUDE_FORMATS_INPUT_FILE_H

#include "base/allocator.h"
#include "base/status.h"

#include <stdint.h>

typedef struct etude_input_file etude_input_file;

/** Borrows `path` and `error` until the file is closed. Refuses all but regular files, since a pipe
 *  could keep a reader waiting for ever. The caller owns *out. */
etude_status etude_input_file_open(const etude_allocator *allocator, etude_error *error,
                                   const char *path, etude_input_file **out);

/** The most that reading could give, so that a header's claim can be checked before allocating. */
uint64_t etude_input_file_limit(const etude_input_file *file);

/** *got is less than `bytes` only at the end. Gzip's checksum is verified on reaching it. */
etude_status etude_input_file_read(etude_input_file *file, void *buffer, size_t bytes, size_t *got);

/** Accepts NULL. */
void etude_input_file_close(etude_input_file *file);

#endif

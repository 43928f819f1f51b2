/* Reads a file at any place. All but regular files are refused, since a pipe or a device could keep
 * a reader waiting for ever. Every message starts with the path. */
#ifndef ETUDE_FORMATS_REGULAR_FILE_H
#define ETUDE_FORMATS_REGULAR_FILE_H

#include "base/status.h"

#include <sys/stat.h>

typedef struct etude_regular_file {
  const char *path;
  int descriptor; /* -1 unless it is open */
  uint64_t bytes;
  struct timespec written;
  bool is_missing; /* that is why it did not open */
} etude_regular_file;

/** Fails, saying what the path is instead, unless `mode` is that of a regular file. */
etude_status etude_check_regular(etude_error *error, const char *path, mode_t mode);

/** Borrows `path`. After a failure *out is closed. */
etude_status etude_regular_file_open(etude_error *error, const char *path, etude_regular_file *out);

/** *got is less than `bytes` only at the end. */
etude_status etude_regular_file_read(const etude_regular_file *file, etude_error *error,
                                     uint64_t start, void *buffer, size_t bytes, size_t *got);

/** Likewise, of bytes that the file had when it was opened. */
etude_status etude_regular_file_read_all(const etude_regular_file *file, etude_error *error,
                                         uint64_t start, void *buffer, size_t bytes);

/** Accepts one that is closed. */
void etude_regular_file_close(etude_regular_file *file);

#endif

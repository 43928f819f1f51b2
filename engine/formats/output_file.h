/* Writes a file under a temporary name, so that its real name never shows a part of it. */
#ifndef ETUDE_FORMATS_OUTPUT_FILE_H
#define ETUDE_FORMATS_OUTPUT_FILE_H

#include "base/status.h"

#include <limits.h>
#include <stddef.h>

typedef struct etude_output_file {
  etude_error *error;
  const char *path;
  int descriptor;
  char temporary[PATH_MAX];
} etude_output_file;

/** Cuts `path` short at each slash in turn to make that folder, and mends it again. */
etude_status etude_make_folders_of(etude_error *error, char *path);

/** Makes missing folders, and replaces only a regular file. Borrows `path` and `error` until the
 *  file is committed or discarded, one of which must follow a success. */
etude_status etude_output_file_open(etude_error *error, const char *path, etude_output_file *out);

etude_status etude_output_file_write(etude_output_file *file, const void *data, size_t bytes);

/** Gives the file its real name, once its contents are on the disk. On failure, discards it. */
etude_status etude_output_file_commit(etude_output_file *file);

void etude_output_file_discard(etude_output_file *file);

/** Opens, writes and commits. */
etude_status etude_output_file_write_whole(etude_error *error, const char *path, const void *data,
                                           size_t bytes);

#endif

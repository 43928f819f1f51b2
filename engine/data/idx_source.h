/* A data set from a pair of IDX files, which stay in memory as the files have them. */
#ifndef ETUDE_DATA_IDX_SOURCE_H
#define ETUDE_DATA_IDX_SOURCE_H

#include "base/allocator.h"
#include "data/source.h"

/** The field `input` is float32: unsigned bytes are divided by 255, and an H x W image gains a
 *  channel axis. The field `target` is int64, or float32 if the file holds floats. The caller owns
 *  *out. */
etude_status etude_idx_source_open(const etude_allocator *allocator, etude_error *error,
                                   const char *images_path, const char *labels_path,
                                   etude_source **out);

#endif

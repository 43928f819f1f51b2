/* IDX, the format of MNIST: two zero bytes, a type, a rank, that many 32-bit sizes, and then the
 * elements in row-major order. All numbers are big-endian. */
#ifndef ETUDE_FORMATS_IDX_H
#define ETUDE_FORMATS_IDX_H

#include "base/allocator.h"
#include "base/layout.h"
#include "base/status.h"

typedef enum etude_idx_type {
  ETUDE_IDX_UINT8 = 0x08,
  ETUDE_IDX_INT8 = 0x09,
  ETUDE_IDX_INT16 = 0x0B,
  ETUDE_IDX_INT32 = 0x0C,
  ETUDE_IDX_FLOAT32 = 0x0D,
  ETUDE_IDX_FLOAT64 = 0x0E,
} etude_idx_type;

/** All zero holds nothing. */
typedef struct etude_idx {
  etude_idx_type type;
  int rank; /* from 1 to ETUDE_MAX_RANK */
  int64_t shape[ETUDE_MAX_RANK];
  unsigned char *elements; /* as the file has them */
  size_t bytes;
} etude_idx;

/** Reads a whole file, gzipped or not. The caller owns *out, which is written only on success. */
etude_status etude_idx_read(const etude_allocator *allocator, etude_error *error, const char *path,
                            etude_idx *out);

/** A double holds an element of any type exactly. */
double etude_idx_element(const etude_idx *idx, int64_t index);

void etude_idx_release(const etude_allocator *allocator, etude_idx *idx);

#endif

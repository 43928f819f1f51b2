/* What each compression library does for compression.c. Only those that are built are defined. */
#ifndef ETUDE_FORMATS_CODECS_H
#define ETUDE_FORMATS_CODECS_H

#include "base/allocator.h"

typedef enum etude_coding_result {
  ETUDE_CODING_DONE,
  ETUDE_CODING_NO_ROOM,
  ETUDE_CODING_NO_MEMORY,
  ETUDE_CODING_DAMAGED,
} etude_coding_result;

/** Both sizes are below 2^32. */
typedef struct etude_coding {
  const etude_allocator *allocator;
  int level;
  const void *in;
  size_t in_bytes;
  void *out;
  size_t out_bytes; /* the room, and afterwards how much of it is used */
} etude_coding;

typedef etude_coding_result etude_coder(etude_coding *coding);

etude_coder etude_pack_gzip, etude_unpack_gzip;
etude_coder etude_pack_zstd, etude_unpack_zstd;
etude_coder etude_pack_bzip2, etude_unpack_bzip2;
etude_coder etude_pack_brotli, etude_unpack_brotli;
etude_coder etude_pack_snappy, etude_unpack_snappy;

#endif

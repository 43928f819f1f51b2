/* The codecs that pack a whole file at once, under the names that MDS gives them. */
#ifndef ETUDE_FORMATS_COMPRESSION_H
#define ETUDE_FORMATS_COMPRESSION_H

#include "base/allocator.h"
#include "base/status.h"

typedef enum etude_codec {
  ETUDE_CODEC_NONE,
  ETUDE_CODEC_GZIP,
  ETUDE_CODEC_ZSTD,
  ETUDE_CODEC_BZIP2,
  ETUDE_CODEC_BROTLI,
  ETUDE_CODEC_SNAPPY,
  ETUDE_CODEC_COUNT,
} etude_codec;

typedef struct etude_compression {
  etude_codec codec;
  int level;
} etude_compression;

/** Reads a name such as "zstd" or "gz:6", whether or not this build has the codec. */
etude_status etude_compression_named(etude_error *error, const char *name, etude_compression *out);

/** Such as "zstd", or NULL for none. */
const char *etude_codec_name(etude_codec codec);

/** Fails, naming the CMake option, if this build lacks the codec. */
etude_status etude_check_codec(etude_error *error, etude_codec codec);

/** The most that any codec makes of so many bytes. */
size_t etude_packed_bound(size_t bytes);

/** `out` has room for etude_packed_bound(bytes). */
etude_status etude_pack(const etude_allocator *allocator, etude_error *error, etude_compression how,
                        const void *data, size_t bytes, void *out, size_t *out_bytes);

/** Gives ETUDE_ERR_DATA unless the data unpacks to just `out_bytes`, and never writes more. */
etude_status etude_unpack(const etude_allocator *allocator, etude_error *error, etude_codec codec,
                          const void *data, size_t bytes, void *out, size_t out_bytes);

#endif

#include "formats/codecs.h"

#include <stdalign.h>
#include <stdint.h>

static inline void *take(void *allocator, size_t bytes) {
  return etude_allocate_aligned(allocator, bytes, alignof(max_align_t));
}

static inline void give_back(void *allocator, void *memory) {
  etude_free(allocator, memory);
}

#ifdef ETUDE_WITH_ZLIB
#define ZLIB_CONST
#include <zlib.h>

enum { GZIP_WINDOW = 16 + MAX_WBITS, GZIP_MEMORY_LEVEL = 8 };

static void *take_for_zlib(void *allocator, unsigned count, unsigned bytes) {
  return take(allocator, (size_t)count * bytes);
}

static z_stream gzip_stream(const etude_coding *coding) {
  return (z_stream){.next_in = coding->in,
                    .avail_in = (unsigned)coding->in_bytes,
                    .next_out = coding->out,
                    .avail_out = (unsigned)coding->out_bytes,
                    .zalloc = take_for_zlib,
                    .zfree = give_back,
                    .opaque = (void *)coding->allocator};
}

static etude_coding_result gzip_result(etude_coding *coding, const z_stream *stream, int code) {
  coding->out_bytes -= stream->avail_out;
  if (code == Z_STREAM_END) return ETUDE_CODING_DONE;
  if (code == Z_MEM_ERROR) return ETUDE_CODING_NO_MEMORY;
  return code == Z_BUF_ERROR && stream->avail_in ? ETUDE_CODING_NO_ROOM : ETUDE_CODING_DAMAGED;
}

etude_coding_result etude_pack_gzip(etude_coding *coding) {
  z_stream stream = gzip_stream(coding);
  int code = deflateInit2(&stream, coding->level, Z_DEFLATED, GZIP_WINDOW, GZIP_MEMORY_LEVEL,
                          Z_DEFAULT_STRATEGY);
  if (code == Z_OK) code = deflate(&stream, Z_FINISH);
  (void)deflateEnd(&stream);
  return gzip_result(coding, &stream, code);
}

etude_coding_result etude_unpack_gzip(etude_coding *coding) {
  z_stream stream = gzip_stream(coding);
  int code = inflateInit2(&stream, GZIP_WINDOW);
  while (code == Z_OK) {
    code = inflate(&stream, Z_FINISH);
    if (code == Z_STREAM_END && stream.avail_in) code = inflateReset(&stream); /* another member */
  }
  (void)inflateEnd(&stream);
  return gzip_result(coding, &stream, code);
}
#endif

#ifdef ETUDE_WITH_ZSTD
#include <zstd.h>
#include <zstd_errors.h>

/* Its stable interface takes no allocator, so its tables are the system's memory. */
static etude_coding_result zstd_result(etude_coding *coding, size_t result) {
  coding->out_bytes = result;
  switch (ZSTD_getErrorCode(result)) {
  case ZSTD_error_no_error:
    return ETUDE_CODING_DONE;
  case ZSTD_error_dstSize_tooSmall:
    return ETUDE_CODING_NO_ROOM;
  case ZSTD_error_memory_allocation:
    return ETUDE_CODING_NO_MEMORY;
  default:
    return ETUDE_CODING_DAMAGED;
  }
}

etude_coding_result etude_pack_zstd(etude_coding *coding) {
  return zstd_result(coding, ZSTD_compress(coding->out, coding->out_bytes, coding->in,
                                           coding->in_bytes, coding->level));
}

etude_coding_result etude_unpack_zstd(etude_coding *coding) {
  return zstd_result(coding,
                     ZSTD_decompress(coding->out, coding->out_bytes, coding->in, coding->in_bytes));
}
#endif

#ifdef ETUDE_WITH_BZIP2
#include <bzlib.h>

static void *take_for_bzip2(void *allocator, int count, int bytes) {
  return take(allocator, (size_t)count * (size_t)bytes);
}

static bz_stream bzip2_stream(const etude_coding *coding) {
  return (bz_stream){.next_in = (char *)coding->in,
                     .avail_in = (unsigned)coding->in_bytes,
                     .next_out = coding->out,
                     .avail_out = (unsigned)coding->out_bytes,
                     .bzalloc = take_for_bzip2,
                     .bzfree = give_back,
                     .opaque = (void *)coding->allocator};
}

static etude_coding_result bzip2_result(etude_coding *coding, const bz_stream *stream, int code) {
  coding->out_bytes -= stream->avail_out;
  if (code == BZ_STREAM_END) return ETUDE_CODING_DONE;
  if (code == BZ_MEM_ERROR) return ETUDE_CODING_NO_MEMORY;
  return code >= BZ_OK && !stream->avail_out ? ETUDE_CODING_NO_ROOM : ETUDE_CODING_DAMAGED;
}

etude_coding_result etude_pack_bzip2(etude_coding *coding) {
  bz_stream stream = bzip2_stream(coding);
  int code = BZ2_bzCompressInit(&stream, coding->level, 0, 0);
  if (code == BZ_OK) code = BZ2_bzCompress(&stream, BZ_FINISH);
  (void)BZ2_bzCompressEnd(&stream);
  return bzip2_result(coding, &stream, code);
}

etude_coding_result etude_unpack_bzip2(etude_coding *coding) {
  bz_stream stream = bzip2_stream(coding);
  int code = BZ2_bzDecompressInit(&stream, 0, 0);
  if (code == BZ_OK) code = BZ2_bzDecompress(&stream);
  (void)BZ2_bzDecompressEnd(&stream);
  return bzip2_result(coding, &stream, code);
}
#endif

#ifdef ETUDE_WITH_BROTLI
#include <brotli/decode.h>
#include <brotli/encode.h>

/* The encoder exits the process if an allocation fails, so a host's limit is kept from it. */
etude_coding_result etude_pack_brotli(etude_coding *coding) {
  return BrotliEncoderCompress(coding->level, BROTLI_DEFAULT_WINDOW, BROTLI_MODE_GENERIC,
                               coding->in_bytes, coding->in, &coding->out_bytes, coding->out)
             ? ETUDE_CODING_DONE
             : ETUDE_CODING_NO_MEMORY;
}

etude_coding_result etude_unpack_brotli(etude_coding *coding) {
  BrotliDecoderState *state =
      BrotliDecoderCreateInstance(take, give_back, (void *)coding->allocator);
  if (!state) return ETUDE_CODING_NO_MEMORY;
  const uint8_t *in = coding->in;
  uint8_t *out = coding->out;
  size_t in_left = coding->in_bytes, out_left = coding->out_bytes;
  const BrotliDecoderResult result =
      BrotliDecoderDecompressStream(state, &in_left, &in, &out_left, &out, NULL);
  const BrotliDecoderErrorCode code = BrotliDecoderGetErrorCode(state);
  BrotliDecoderDestroyInstance(state);

  coding->out_bytes -= out_left;
  if (result == BROTLI_DECODER_RESULT_SUCCESS) return ETUDE_CODING_DONE;
  if (result == BROTLI_DECODER_RESULT_NEEDS_MORE_OUTPUT) return ETUDE_CODING_NO_ROOM;
  const bool lacks_memory = code <= BROTLI_DECODER_ERROR_ALLOC_CONTEXT_MODES &&
                            code >= BROTLI_DECODER_ERROR_ALLOC_BLOCK_TYPE_TREES;
  return lacks_memory ? ETUDE_CODING_NO_MEMORY : ETUDE_CODING_DAMAGED;
}
#endif

#ifdef ETUDE_WITH_SNAPPY
#include <snappy-c.h>

static etude_coding_result snappy_result(snappy_status status) {
  if (status == SNAPPY_OK) return ETUDE_CODING_DONE;
  return status == SNAPPY_BUFFER_TOO_SMALL ? ETUDE_CODING_NO_ROOM : ETUDE_CODING_DAMAGED;
}

etude_coding_result etude_pack_snappy(etude_coding *coding) {
  return snappy_result(
      snappy_compress(coding->in, coding->in_bytes, coding->out, &coding->out_bytes));
}

etude_coding_result etude_unpack_snappy(etude_coding *coding) {
  return snappy_result(
      snappy_uncompress(coding->in, coding->in_bytes, coding->out, &coding->out_bytes));
}
#endif

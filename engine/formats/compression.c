#include "formats/compression.h"

#include "formats/codecs.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

typedef struct codec_facts {
  const char *name, *option;
  int least_level, most_level, usual_level; /* all 0 if it has no levels */
} codec_facts;

static const codec_facts facts[ETUDE_CODEC_COUNT] = {
    [ETUDE_CODEC_GZIP] = {"gz", "ETUDE_WITH_ZLIB", 0, 9, 9},
    [ETUDE_CODEC_ZSTD] = {"zstd", "ETUDE_WITH_ZSTD", 1, 22, 3},
    [ETUDE_CODEC_BZIP2] = {"bz2", "ETUDE_WITH_BZIP2", 1, 9, 9},
    [ETUDE_CODEC_BROTLI] = {"br", "ETUDE_WITH_BROTLI", 0, 11, 11},
    [ETUDE_CODEC_SNAPPY] = {"snappy", "ETUDE_WITH_SNAPPY", 0, 0, 0},
};

static const struct {
  etude_coder *pack, *unpack;
} coders[ETUDE_CODEC_COUNT] = {
    [ETUDE_CODEC_NONE] = {NULL, NULL},
#ifdef ETUDE_WITH_ZLIB
    [ETUDE_CODEC_GZIP] = {etude_pack_gzip, etude_unpack_gzip},
#endif
#ifdef ETUDE_WITH_ZSTD
    [ETUDE_CODEC_ZSTD] = {etude_pack_zstd, etude_unpack_zstd},
#endif
#ifdef ETUDE_WITH_BZIP2
    [ETUDE_CODEC_BZIP2] = {etude_pack_bzip2, etude_unpack_bzip2},
#endif
#ifdef ETUDE_WITH_BROTLI
    [ETUDE_CODEC_BROTLI] = {etude_pack_brotli, etude_unpack_brotli},
#endif
#ifdef ETUDE_WITH_SNAPPY
    [ETUDE_CODEC_SNAPPY] = {etude_pack_snappy, etude_unpack_snappy},
#endif
};

static etude_status read_level(etude_error *error, const codec_facts *own, const char *digits,
                               int *out) {
  if (!own->most_level) return etude_fail(error, ETUDE_ERR_ARGUMENT, "%s has no levels", own->name);
  const size_t count = strspn(digits, "0123456789");
  *out = count >= 1 && count <= 2 && !digits[count] ? (int)strtol(digits, NULL, 10) : -1;
  if (*out >= own->least_level && *out <= own->most_level) return ETUDE_OK;
  return etude_fail(error, ETUDE_ERR_ARGUMENT, "the levels of %s run from %d to %d", own->name,
                    own->least_level, own->most_level);
}

etude_status etude_compression_named(etude_error *error, const char *name, etude_compression *out) {
  const size_t length = strcspn(name, ":");
  for (int codec = ETUDE_CODEC_NONE + 1; codec < ETUDE_CODEC_COUNT; codec++) {
    const codec_facts *own = &facts[codec];
    if (strlen(own->name) != length || strncmp(name, own->name, length) != 0) continue;
    *out = (etude_compression){(etude_codec)codec, own->usual_level};
    return name[length] ? read_level(error, own, name + length + 1, &out->level) : ETUDE_OK;
  }
  return etude_fail(error, ETUDE_ERR_ARGUMENT,
                    "there is no compression '%s'; the choices are br, bz2, gz, snappy and zstd",
                    name);
}

const char *etude_codec_name(etude_codec codec) {
  return facts[codec].name;
}

etude_status etude_check_codec(etude_error *error, etude_codec codec) {
  if (codec == ETUDE_CODEC_NONE || coders[codec].pack) return ETUDE_OK;
  return etude_fail(error, ETUDE_ERR_ARGUMENT, "the compression %s needs a build with %s=ON",
                    facts[codec].name, facts[codec].option);
}

size_t etude_packed_bound(size_t bytes) {
  return bytes + bytes / 6 + 1024; /* Snappy's is the largest */
}

static etude_status run(etude_error *error, etude_codec codec, etude_coder *coder,
                        etude_coding *coding) {
  const size_t room = coding->out_bytes;
  if (!coder) return etude_check_codec(error, codec);
  if (coding->in_bytes > UINT32_MAX || room > UINT32_MAX)
    return etude_fail(error, ETUDE_ERR_ARGUMENT, "it is past the limit of 4 GiB for compression");
  switch (coder(coding)) {
  case ETUDE_CODING_DONE:
    return ETUDE_OK;
  case ETUDE_CODING_NO_MEMORY:
    return etude_fail(error, ETUDE_ERR_MEMORY, "out of memory for %s", facts[codec].name);
  case ETUDE_CODING_NO_ROOM:
    return etude_fail(error, ETUDE_ERR_DATA, "it unpacks past its stated size of %zu bytes", room);
  default:
    return etude_fail(error, ETUDE_ERR_DATA, "its %s data is damaged", facts[codec].name);
  }
}

etude_status etude_pack(const etude_allocator *allocator, etude_error *error, etude_compression how,
                        const void *data, size_t bytes, void *out, size_t *out_bytes) {
  etude_coding coding = {allocator, how.level, data, bytes, out, etude_packed_bound(bytes)};
  ETUDE_TRY(run(error, how.codec, coders[how.codec].pack, &coding));
  *out_bytes = coding.out_bytes;
  return ETUDE_OK;
}

etude_status etude_unpack(const etude_allocator *allocator, etude_error *error, etude_codec codec,
                          const void *data, size_t bytes, void *out, size_t out_bytes) {
  etude_coding coding = {allocator, 0, data, bytes, out, out_bytes};
  ETUDE_TRY(run(error, codec, coders[codec].unpack, &coding));
  if (coding.out_bytes == out_bytes) return ETUDE_OK;
  return etude_fail(error, ETUDE_ERR_DATA, "it unpacks to %zu bytes, but its stated size is %zu",
                    coding.out_bytes, out_bytes);
}

/* The safetensors format: a length in eight bytes, a JSON header of that length, then the elements
 * of each tensor in row-major order, without gaps. Messages about a file start with its path.
 *
 * A file of ours may be *sealed*. Its header then opens with ETUDE_SEAL_OPENING and eight
 * hexadecimal digits: the CRC-32 of the whole file, taken with zeros in place of those digits. */
#ifndef ETUDE_FORMATS_SAFETENSORS_H
#define ETUDE_FORMATS_SAFETENSORS_H

#include "base/allocator.h"
#include "base/layout.h"
#include "formats/bounded_json.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "safetensors is little-endian");

#define ETUDE_METADATA_KEY "__metadata__"
#define ETUDE_SEAL_KEY "etude.crc32"
#define ETUDE_SEAL_OPENING "{\"" ETUDE_METADATA_KEY "\":{\"" ETUDE_SEAL_KEY "\":\""
#define ETUDE_BLANK_SEAL "00000000"

enum {
  ETUDE_HEADER_START = 8,
  ETUDE_MAX_HEADER_BYTES = 100000000, /* the format's own limit */
  ETUDE_MAX_HEADER_VALUES = 1 << 20,  /* about ten for each tensor */
  ETUDE_SEAL_START = ETUDE_HEADER_START + sizeof ETUDE_SEAL_OPENING - 1,
  ETUDE_SEAL_DIGITS = sizeof ETUDE_BLANK_SEAL - 1,
};

typedef struct etude_stored_type {
  const char *name; /* "F32" */
  int bits;
  etude_dtype dtype; /* ETUDE_DTYPE_COUNT if the engine has no such type */
} etude_stored_type;

/** In the order in which tensors are written, which aligns each of them. A NULL name ends it. */
extern const etude_stored_type etude_stored_types[];

const etude_stored_type *etude_stored_type_of(etude_dtype dtype);

typedef struct etude_stored_tensor {
  const char *name;
  const etude_stored_type *type;
  int rank;
  int64_t shape[ETUDE_MAX_RANK];
  uint64_t start, bytes; /* counted from the end of the header */
} etude_stored_tensor;

/* Reading. ETUDE_ERR_DATA means that the file's contents are wrong, and nothing else does. */

typedef struct etude_safetensors {
  const etude_allocator *allocator;
  char *path;
  int descriptor;
  const char *contents; /* in place of the descriptor, or NULL */
  uint64_t file_bytes, data_start;
  bool sealed;
  json_t *header;
  json_t *metadata; /* an object of strings within the header, or NULL */
  size_t count;
  etude_stored_tensor *tensors; /* in the order of their data */
} etude_safetensors;

/** Reads the header, and checks it against itself and the file's size. The caller owns *out. */
etude_status etude_safetensors_open(const etude_allocator *allocator, etude_error *error,
                                    const char *path, etude_safetensors **out);

/** Likewise, for a whole file in memory, which it borrows. `name` stands for the path. */
etude_status etude_safetensors_open_memory(const etude_allocator *allocator, etude_error *error,
                                           const char *name, const void *contents, size_t bytes,
                                           etude_safetensors **out);

/** Checks the seal of a sealed file, in constant memory. */
etude_status etude_safetensors_verify(const etude_safetensors *file, etude_error *error);

etude_status etude_safetensors_read(const etude_safetensors *file, etude_error *error,
                                    const etude_stored_tensor *tensor, void *elements);

/** Accepts NULL. */
void etude_safetensors_close(etude_safetensors *file);

/* Writing. */

/** A whole file in memory. */
typedef struct etude_safetensors_image {
  char *contents;
  size_t bytes, data_start;
  bool sealed;
} etude_safetensors_image;

/** Sorts the tensors, sets each one's `start` and writes the header; the caller fills in the
 *  elements, and frees out->contents. `metadata` lists keys and values in turn, and NULL ends it.
 *  A file with metadata is sealed. */
etude_status etude_safetensors_lay_out(const etude_allocator *allocator, etude_error *error,
                                       etude_stored_tensor **tensors, size_t count,
                                       const char *const *metadata, etude_safetensors_image *out);

/** Writes the checksum, once, when the elements are in place. Does nothing if not `sealed`. */
void etude_safetensors_seal(etude_safetensors_image *image);

#endif

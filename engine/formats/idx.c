#include "formats/idx.h"

#include "base/host_memory.h"
#include "formats/input_file.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { MAGIC_BYTES = 4, SIZE_BYTES = 4 };

typedef struct reader {
  const etude_allocator *allocator;
  etude_error *error;
  const char *path;
  etude_input_file *file;
} reader;

/* Returns 0 for a code that names no type. */
static size_t element_bytes(unsigned type) {
  switch (type) {
  case ETUDE_IDX_UINT8:
  case ETUDE_IDX_INT8:
    return 1;
  case ETUDE_IDX_INT16:
    return 2;
  case ETUDE_IDX_INT32:
  case ETUDE_IDX_FLOAT32:
    return 4;
  case ETUDE_IDX_FLOAT64:
    return 8;
  default:
    return 0;
  }
}

static uint64_t big_endian(const unsigned char *bytes, size_t count) {
  uint64_t value = 0;
  for (size_t i = 0; i < count; i++) value = value << 8 | bytes[i];
  return value;
}

/* For messages: "60000 x 28 x 28". */
static etude_description describe_shape(const etude_idx *idx) {
  etude_description shape = {{0}};
  for (int axis = 0; axis < idx->rank; axis++) {
    const size_t used = strlen(shape.text);
    (void)snprintf(shape.text + used, sizeof shape.text - used, "%s%" PRId64, axis ? " x " : "",
                   idx->shape[axis]);
  }
  return shape;
}

static etude_status read_header_part(const reader *from, unsigned char *part, size_t bytes) {
  size_t got = 0;
  ETUDE_TRY(etude_input_file_read(from->file, part, bytes, &got));
  if (got == bytes) return ETUDE_OK;
  return etude_fail(from->error, ETUDE_ERR_DATA,
                    "%s: the file is truncated: it ends before its IDX header does", from->path);
}

static etude_status read_header(const reader *from, etude_idx *idx) {
  unsigned char magic[MAGIC_BYTES];
  ETUDE_TRY(read_header_part(from, magic, sizeof magic));
  if (magic[0] != 0 || magic[1] != 0 || !element_bytes(magic[2]))
    return etude_fail(
        from->error, ETUDE_ERR_DATA,
        "%s: not an IDX file: it starts with the bytes %02x %02x %02x %02x, where IDX "
        "has 00 00, a type such as 08, and a rank",
        from->path, magic[0], magic[1], magic[2], magic[3]);
  idx->type = (etude_idx_type)magic[2];
  idx->rank = magic[3];
  if (idx->rank < 1 || idx->rank > ETUDE_MAX_RANK)
    return etude_fail(from->error, ETUDE_ERR_DATA,
                      "%s: the IDX header gives %d axes, but there must be from 1 to %d",
                      from->path, idx->rank, ETUDE_MAX_RANK);

  for (int axis = 0; axis < idx->rank; axis++) {
    unsigned char size[SIZE_BYTES];
    ETUDE_TRY(read_header_part(from, size, sizeof size));
    idx->shape[axis] = (int64_t)big_endian(size, sizeof size);
  }
  return ETUDE_OK;
}

/* Sets idx->bytes, once it is clear that both the file and the machine could hold them. */
static etude_status check_size(const reader *from, etude_idx *idx) {
  /* An empty axis is skipped, so that it cannot hide an overflow among the others. */
  int64_t bytes = (int64_t)element_bytes(idx->type);
  bool empty = false;
  for (int axis = 0; axis < idx->rank; axis++) {
    if (idx->shape[axis] == 0)
      empty = true;
    else if (__builtin_mul_overflow(bytes, idx->shape[axis], &bytes))
      return etude_fail(from->error, ETUDE_ERR_DATA,
                        "%s: the IDX header promises %s elements, more than any file can hold",
                        from->path, describe_shape(idx).text);
  }
  if (!empty && (uint64_t)bytes > etude_input_file_limit(from->file))
    return etude_fail(from->error, ETUDE_ERR_DATA,
                      "%s: the file is truncated: its header promises %s elements (%" PRId64
                      " bytes), and it is too small to hold them",
                      from->path, describe_shape(idx).text, bytes);
  if ((uint64_t)bytes > etude_host_memory_bytes())
    return etude_fail(from->error, ETUDE_ERR_MEMORY,
                      "%s: %s elements are more than this machine's memory can hold", from->path,
                      describe_shape(idx).text);
  idx->bytes = empty ? 0 : (size_t)bytes;
  return ETUDE_OK;
}

static etude_status read_elements(const reader *from, etude_idx *idx) {
  idx->elements = etude_host_allocate(from->allocator, idx->bytes);
  if (!idx->elements)
    return etude_fail(from->error, ETUDE_ERR_MEMORY, "%s: out of memory for its %zu bytes",
                      from->path, idx->bytes);

  size_t got = 0;
  ETUDE_TRY(etude_input_file_read(from->file, idx->elements, idx->bytes, &got));
  if (got < idx->bytes)
    return etude_fail(from->error, ETUDE_ERR_DATA,
                      "%s: the file is truncated: its header promises %s elements (%zu bytes), but "
                      "only %zu bytes follow",
                      from->path, describe_shape(idx).text, idx->bytes, got);

  unsigned char extra = 0;
  ETUDE_TRY(etude_input_file_read(from->file, &extra, 1, &got));
  if (got)
    return etude_fail(from->error, ETUDE_ERR_DATA,
                      "%s: the file goes on after the %s elements that its header promises",
                      from->path, describe_shape(idx).text);
  return ETUDE_OK;
}

etude_status etude_idx_read(const etude_allocator *allocator, etude_error *error, const char *path,
                            etude_idx *out) {
  reader from = {allocator, error, path, NULL};
  ETUDE_TRY(etude_input_file_open(allocator, error, path, &from.file));

  etude_idx idx = {0};
  etude_status status = read_header(&from, &idx);
  if (!status) status = check_size(&from, &idx);
  if (!status) status = read_elements(&from, &idx);
  etude_input_file_close(from.file);
  if (status)
    etude_idx_release(allocator, &idx);
  else
    *out = idx;
  return status;
}

double etude_idx_element(const etude_idx *idx, int64_t index) {
  const size_t bytes = element_bytes(idx->type);
  const uint64_t bits = big_endian(idx->elements + (size_t)index * bytes, bytes);
  const union {
    uint32_t bits;
    float value;
  } narrow = {(uint32_t)bits};
  const union {
    uint64_t bits;
    double value;
  } wide = {bits};

  switch (idx->type) {
  case ETUDE_IDX_UINT8:
    return (uint8_t)bits;
  case ETUDE_IDX_INT8:
    return (int8_t)bits;
  case ETUDE_IDX_INT16:
    return (int16_t)bits;
  case ETUDE_IDX_INT32:
    return (int32_t)bits;
  case ETUDE_IDX_FLOAT32:
    return narrow.value;
  case ETUDE_IDX_FLOAT64:
    break;
  }
  return wide.value;
}

void etude_idx_release(const etude_allocator *allocator, etude_idx *idx) {
  etude_host_release(allocator, idx->elements, idx->bytes);
  *idx = (etude_idx){0};
}

#include "formats/crc32.h"
#include "formats/safetensors.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { DATA_ALIGNMENT = 8 };

static int by_type_and_name(const void *left, const void *right) {
  const etude_stored_tensor *a = *(etude_stored_tensor *const *)left;
  const etude_stored_tensor *b = *(etude_stored_tensor *const *)right;
  if (a->type != b->type) return a->type < b->type ? -1 : 1;
  return strcmp(a->name, b->name);
}

/* Jansson's setters take over a value even when they fail, and fail when given NULL. */

static json_t *new_entry(const etude_stored_tensor *tensor) {
  json_t *shape = json_array();
  for (int axis = 0; axis < tensor->rank; axis++) {
    if (json_array_append_new(shape, json_integer(tensor->shape[axis])) == 0) continue;
    json_decref(shape);
    return NULL;
  }
  const json_int_t start = (json_int_t)tensor->start;
  return json_pack("{s:s, s:o, s:[I,I]}", "dtype", tensor->type->name, "shape", shape,
                   "data_offsets", start, start + (json_int_t)tensor->bytes);
}

static bool add_metadata(json_t *header, const char *const *metadata) {
  json_t *object = json_pack("{s:s}", ETUDE_SEAL_KEY, ETUDE_BLANK_SEAL);
  if (json_object_set_new(header, ETUDE_METADATA_KEY, object) != 0) return false;
  for (; *metadata; metadata += 2)
    if (json_object_set_new(object, metadata[0], json_string(metadata[1])) != 0) return false;
  return true;
}

static etude_status write_header(etude_error *error, etude_stored_tensor *const *tensors,
                                 size_t count, const char *const *metadata, char **text) {
  json_t *header = json_object();
  bool built = header && (!*metadata || add_metadata(header, metadata));
  for (size_t i = 0; built && i < count; i++)
    built = json_object_set_new(header, tensors[i]->name, new_entry(tensors[i])) == 0;

  etude_status status = ETUDE_OK;
  if (built)
    status = etude_json_write(error, header, 0, ETUDE_MAX_HEADER_VALUES, text);
  else
    status = etude_fail(error, ETUDE_ERR_MEMORY, "does not fit in memory, or is not UTF-8");
  json_decref(header);
  if (status) etude_explain(error, "the header %s", error->message);
  return status;
}

static etude_status new_image(const etude_allocator *allocator, etude_error *error,
                              const char *header, size_t data_bytes, etude_safetensors_image *out) {
  const size_t length = strlen(header);
  const uint64_t padded = etude_round_up(length, DATA_ALIGNMENT);
  if (padded > ETUDE_MAX_HEADER_BYTES)
    return etude_fail(error, ETUDE_ERR_ARGUMENT, "the header has %zu bytes, and the limit is %d",
                      length, ETUDE_MAX_HEADER_BYTES);

  out->data_start = ETUDE_HEADER_START + padded;
  out->bytes = out->data_start + data_bytes;
  out->contents = etude_allocate_aligned(allocator, out->bytes, DATA_ALIGNMENT);
  if (!out->contents)
    return etude_fail(error, ETUDE_ERR_MEMORY, "out of memory for a copy of %zu bytes", out->bytes);
  memcpy(out->contents, &padded, sizeof padded);
  memset(mempcpy(out->contents + ETUDE_HEADER_START, header, length), ' ', padded - length);
  return ETUDE_OK;
}

etude_status etude_safetensors_lay_out(const etude_allocator *allocator, etude_error *error,
                                       etude_stored_tensor **tensors, size_t count,
                                       const char *const *metadata, etude_safetensors_image *out) {
  qsort((void *)tensors, count, sizeof(etude_stored_tensor *), by_type_and_name);
  uint64_t end = 0;
  for (size_t i = 0; i < count; i++) {
    tensors[i]->start = end;
    end += tensors[i]->bytes;
  }

  char *header = NULL;
  ETUDE_TRY(write_header(error, tensors, count, metadata, &header));
  out->sealed = *metadata != NULL;
  const etude_status status = new_image(allocator, error, header, end, out);
  etude_json_free_text(header);
  return status;
}

void etude_safetensors_seal(etude_safetensors_image *image) {
  if (!image->sealed) return;
  char digits[ETUDE_SEAL_DIGITS + 1];
  (void)snprintf(digits, sizeof digits, "%08" PRIx32,
                 etude_crc32(0, image->contents, image->bytes));
  memcpy(image->contents + ETUDE_SEAL_START, digits, ETUDE_SEAL_DIGITS);
}

#include "formats/crc32.h"
#include "formats/regular_file.h"
#include "formats/safetensors.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { CHUNK_BYTES = 1 << 20 };

#define refuse(file, error, format, ...)                                                           \
  etude_fail((error), ETUDE_ERR_DATA, "%s: " format, (file)->path, __VA_ARGS__)

static etude_status out_of_memory(etude_error *error, const char *path) {
  return etude_fail(error, ETUDE_ERR_MEMORY, "%s: out of memory for reading it", path);
}

static etude_status read_at(const etude_safetensors *file, etude_error *error, uint64_t start,
                            void *buffer, size_t bytes) {
  size_t got = 0;
  if (file->contents) {
    got = start + bytes <= file->file_bytes ? bytes : file->file_bytes - start;
    memcpy(buffer, file->contents + start, got);
  } else {
    const etude_regular_file stored = {.path = file->path, .descriptor = file->descriptor};
    ETUDE_TRY(etude_regular_file_read(&stored, error, start, buffer, bytes, &got));
  }
  if (got == bytes) return ETUDE_OK;
  return refuse(file, error, "the file is cut short after %" PRIu64 " bytes", start + got);
}

static etude_status open_stored(etude_safetensors *file, etude_error *error) {
  etude_regular_file stored;
  ETUDE_TRY(etude_regular_file_open(error, file->path, &stored));
  file->descriptor = stored.descriptor;
  file->file_bytes = stored.bytes;
  return ETUDE_OK;
}

/* What people mistake for safetensors, told by its first eight bytes. */
static const char *real_kind(const void *opening) {
  if (memcmp(opening, "PK\3\4", 4) == 0) return "a zip archive, as torch.save writes";
  if (memcmp(opening, "version ", ETUDE_HEADER_START) == 0) return "a Git LFS pointer";
  if (memcmp(opening, "\x1f\x8b\x08", 3) == 0) return "gzipped";
  return "another kind of file, or damaged";
}

static etude_status read_header(etude_safetensors *file, etude_error *error) {
  uint64_t bytes = 0;
  ETUDE_TRY(read_at(file, error, 0, &bytes, sizeof bytes));
  if (bytes > ETUDE_MAX_HEADER_BYTES && bytes < file->file_bytes)
    return refuse(file, error, "the header has %" PRIu64 " bytes, and the limit is %d", bytes,
                  ETUDE_MAX_HEADER_BYTES);
  if (bytes > ETUDE_MAX_HEADER_BYTES)
    return refuse(file, error, "this is not a safetensors file: it is %s", real_kind(&bytes));
  file->data_start = ETUDE_HEADER_START + bytes;
  if (file->data_start > file->file_bytes)
    return refuse(file, error, "the file is cut short after %" PRIu64 " bytes, within its header",
                  file->file_bytes);

  char *text = etude_allocate(file->allocator, bytes + 1, 1);
  if (!text) return out_of_memory(error, file->path);
  etude_status status = read_at(file, error, ETUDE_HEADER_START, text, bytes);
  if (!status) {
    file->sealed = file->data_start > ETUDE_SEAL_START + ETUDE_SEAL_DIGITS &&
                   strncmp(text, ETUDE_SEAL_OPENING, strlen(ETUDE_SEAL_OPENING)) == 0;
    status = etude_json_parse(error, text, bytes, ETUDE_MAX_HEADER_VALUES, &file->header);
    if (status) etude_explain(error, "%s: the header %s", file->path, error->message);
  }
  etude_free(file->allocator, text);
  return status;
}

static etude_status read_metadata(etude_safetensors *file, etude_error *error) {
  json_t *metadata = json_object_get(file->header, ETUDE_METADATA_KEY);
  if (!metadata || json_is_null(metadata)) return ETUDE_OK;
  bool all_strings = json_is_object(metadata);
  for (void *at = json_object_iter(metadata); at; at = json_object_iter_next(metadata, at))
    all_strings = all_strings && json_is_string(json_object_iter_value(at));
  if (!all_strings) return refuse(file, error, "%s must map names to strings", ETUDE_METADATA_KEY);
  file->metadata = metadata;
  return ETUDE_OK;
}

static bool read_counts(const json_t *list, int64_t *counts) {
  for (size_t i = 0; i < json_array_size(list); i++) {
    const json_t *item = json_array_get(list, i);
    if (!json_is_integer(item) || json_integer_value(item) < 0) return false;
    counts[i] = json_integer_value(item);
  }
  return json_is_array(list);
}

/* The other axes of an empty tensor must multiply too, since its strides do. */
static bool fills_its_bytes(const etude_stored_tensor *tensor) {
  int64_t bits = tensor->type->bits;
  bool empty = false;
  for (int axis = 0; axis < tensor->rank; axis++) {
    if (tensor->shape[axis] == 0)
      empty = true;
    else if (__builtin_mul_overflow(bits, tensor->shape[axis], &bits))
      return false;
  }
  return empty ? tensor->bytes == 0 : bits % 8 == 0 && (uint64_t)bits / 8 == tensor->bytes;
}

static etude_status read_entry(const etude_safetensors *file, etude_error *error,
                               const json_t *entry, etude_stored_tensor *tensor) {
  const char *type_name = json_string_value(json_object_get(entry, "dtype"));
  const json_t *shape = json_object_get(entry, "shape");
  const json_t *offsets = json_object_get(entry, "data_offsets");
  if (json_array_size(shape) > ETUDE_MAX_RANK)
    return refuse(file, error, "'%s' has more than %d axes", tensor->name, ETUDE_MAX_RANK);
  int64_t span[2] = {0};
  if (!type_name || !read_counts(shape, tensor->shape) || json_array_size(offsets) != 2 ||
      !read_counts(offsets, span) || span[0] > span[1])
    return refuse(file, error, "'%s' lacks a valid dtype, shape or data_offsets", tensor->name);

  tensor->type = etude_stored_types;
  while (tensor->type->name && strcmp(tensor->type->name, type_name) != 0) tensor->type++;
  if (!tensor->type->name)
    return refuse(file, error, "'%s' has the unknown type '%s'", tensor->name, type_name);

  tensor->rank = (int)json_array_size(shape);
  tensor->start = (uint64_t)span[0];
  tensor->bytes = (uint64_t)(span[1] - span[0]);
  if (fills_its_bytes(tensor)) return ETUDE_OK;
  return refuse(file, error, "the shape and type of '%s' do not match its %" PRIu64 " bytes",
                tensor->name, tensor->bytes);
}

static etude_status read_entries(etude_safetensors *file, etude_error *error) {
  json_t *header = file->header;
  if (!json_is_object(header)) return refuse(file, error, "the header is not %s", "a JSON object");
  file->tensors = etude_allocate(file->allocator, json_object_size(header), sizeof *file->tensors);
  if (!file->tensors) return out_of_memory(error, file->path);

  for (void *at = json_object_iter(header); at; at = json_object_iter_next(header, at)) {
    const char *name = json_object_iter_key(at);
    if (strcmp(name, ETUDE_METADATA_KEY) == 0) continue;
    etude_stored_tensor *tensor = &file->tensors[file->count++];
    tensor->name = name;
    ETUDE_TRY(read_entry(file, error, json_object_iter_value(at), tensor));
  }
  return read_metadata(file, error);
}

static int by_place(const void *left, const void *right) {
  const etude_stored_tensor *a = left;
  const etude_stored_tensor *b = right;
  if (a->start != b->start) return a->start < b->start ? -1 : 1;
  if (a->bytes != b->bytes) return a->bytes < b->bytes ? -1 : 1;
  return strcmp(a->name, b->name);
}

/* This also bounds the memory that loading takes by the size of the file. */
static etude_status check_places(etude_safetensors *file, etude_error *error) {
  qsort(file->tensors, file->count, sizeof *file->tensors, by_place);
  uint64_t end = 0;
  for (size_t i = 0; i < file->count; i++) {
    const etude_stored_tensor *tensor = &file->tensors[i];
    if (tensor->start != end)
      return refuse(file, error, "'%s' %s", tensor->name,
                    tensor->start < end ? "overlaps another tensor" : "comes after a gap");
    end += tensor->bytes;
  }
  end += file->data_start;
  if (end == file->file_bytes) return ETUDE_OK;
  return refuse(file, error, "the file is %s: it has %" PRIu64 " bytes, but should have %" PRIu64,
                end > file->file_bytes ? "cut short" : "too long", file->file_bytes, end);
}

static etude_status open_into(etude_safetensors *file, etude_error *error) {
  if (!file->contents) ETUDE_TRY(open_stored(file, error));
  ETUDE_TRY(read_header(file, error));
  ETUDE_TRY(read_entries(file, error));
  return check_places(file, error);
}

etude_status etude_safetensors_open(const etude_allocator *allocator, etude_error *error,
                                    const char *path, etude_safetensors **out) {
  return etude_safetensors_open_memory(allocator, error, path, NULL, 0, out);
}

/* Without contents, it opens the file of that name. */
etude_status etude_safetensors_open_memory(const etude_allocator *allocator, etude_error *error,
                                           const char *name, const void *contents, size_t bytes,
                                           etude_safetensors **out) {
  const size_t path_bytes = strlen(name) + 1;
  etude_safetensors *file = etude_allocate(allocator, 1, sizeof *file + path_bytes);
  if (!file) return out_of_memory(error, name);
  *file = (etude_safetensors){
      .allocator = allocator, .descriptor = -1, .contents = contents, .file_bytes = bytes};
  file->path = memcpy(file + 1, name, path_bytes);

  const etude_status status = open_into(file, error);
  if (status)
    etude_safetensors_close(file);
  else
    *out = file;
  return status;
}

static etude_status compare_seal(const etude_safetensors *file, etude_error *error, char *chunk) {
  char stored[ETUDE_SEAL_DIGITS] = {0};
  uint32_t crc = 0;
  for (uint64_t start = 0; start < file->file_bytes; start += CHUNK_BYTES) {
    const uint64_t left = file->file_bytes - start;
    const size_t bytes = left < CHUNK_BYTES ? left : CHUNK_BYTES;
    ETUDE_TRY(read_at(file, error, start, chunk, bytes));
    if (start == 0) {
      memcpy(stored, chunk + ETUDE_SEAL_START, ETUDE_SEAL_DIGITS);
      memset(chunk + ETUDE_SEAL_START, '0', ETUDE_SEAL_DIGITS);
    }
    crc = etude_crc32(crc, chunk, bytes);
  }

  char computed[ETUDE_SEAL_DIGITS + 1];
  (void)snprintf(computed, sizeof computed, "%08" PRIx32, crc);
  if (memcmp(stored, computed, ETUDE_SEAL_DIGITS) == 0) return ETUDE_OK;
  return refuse(file, error, "the file is damaged: %s", "it does not match its checksum");
}

etude_status etude_safetensors_verify(const etude_safetensors *file, etude_error *error) {
  if (!file->sealed) return ETUDE_OK;
  const size_t bytes = file->file_bytes < CHUNK_BYTES ? file->file_bytes : CHUNK_BYTES;
  char *chunk = etude_allocate(file->allocator, bytes, 1);
  if (!chunk) return out_of_memory(error, file->path);
  const etude_status status = compare_seal(file, error, chunk);
  etude_free(file->allocator, chunk);
  return status;
}

etude_status etude_safetensors_read(const etude_safetensors *file, etude_error *error,
                                    const etude_stored_tensor *tensor, void *elements) {
  ETUDE_TRY(read_at(file, error, file->data_start + tensor->start, elements, tensor->bytes));
  if (tensor->type->dtype == ETUDE_BOOL) {
    uint8_t *flags = elements; /* the kernels count on 0 and 1 */
    for (size_t i = 0; i < tensor->bytes; i++) flags[i] = flags[i] != 0;
  }
  return ETUDE_OK;
}

void etude_safetensors_close(etude_safetensors *file) {
  if (!file) return;
  if (file->descriptor >= 0) (void)close(file->descriptor);
  json_decref(file->header);
  etude_free(file->allocator, file->tensors);
  etude_free(file->allocator, file);
}

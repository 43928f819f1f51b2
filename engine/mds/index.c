#include "mds/index.h"

#include "formats/content_hash.h"
#include "mds/index_parts.h"

#include <inttypes.h>
#include <string.h>

enum { LARGEST_INDEX_BYTES = 1 << 30, MOST_GZIP_RATIO = 1032 };

static etude_status out_of_memory(etude_error *error) {
  return etude_fail(error, ETUDE_ERR_MEMORY, "out of memory for an index");
}

etude_status etude_mds_keep_text(etude_mds_index *index, const void *text, size_t bytes,
                                 const char **out) {
  char *copy = etude_scratch_take(&index->memory, bytes + 1);
  if (!copy) return out_of_memory(index->memory.error);
  memcpy(copy, text, bytes);
  copy[bytes] = '\0';
  *out = copy;
  return ETUDE_OK;
}

etude_status etude_mds_add_schema(etude_mds_index *index, size_t columns) {
  if (columns > ETUDE_MDS_MAX_COLUMNS || index->schemas.count == ETUDE_MDS_MAX_SCHEMAS)
    return etude_mds_refuse(index, "it is past the limit of %d columns, or of %d sets of them",
                            ETUDE_MDS_MAX_COLUMNS, ETUDE_MDS_MAX_SCHEMAS);
  etude_mds_column *room = etude_scratch_take(&index->memory, columns * sizeof *room);
  if (!room || !ETUDE_RESERVE(index->memory.allocator, &index->schemas, 1))
    return out_of_memory(index->memory.error);
  index->schemas.items[index->schemas.count++] = (etude_mds_schema){index->version, 0, 0, room};
  return ETUDE_OK;
}

int etude_mds_find_column(const etude_mds_schema *schema, const char *name) {
  for (int i = 0; i < schema->count; i++)
    if (strcmp(schema->columns[i].name, name) == 0) return i;
  return -1;
}

etude_status etude_mds_add_column(etude_mds_index *index, const void *name, size_t name_bytes,
                                  const char *encoding) {
  etude_mds_schema *schema = &index->schemas.items[index->schemas.count - 1];
  etude_mds_column *column = &schema->columns[schema->count];
  ETUDE_TRY(etude_mds_keep_text(index, name, name_bytes, &column->name));
  ETUDE_TRY(etude_mds_keep_text(index, encoding, strlen(encoding), &column->encoding_name));
  ETUDE_TRY(etude_mds_encoding_named(index->memory.error, encoding, &column->encoding));
  if (etude_mds_find_column(schema, column->name) >= 0)
    return etude_mds_refuse(index, "it has the column '%s' twice", column->name);
  schema->variable_count += column->encoding.bytes == ETUDE_MDS_VARIABLE;
  schema->count++;
  return ETUDE_OK;
}

etude_status etude_mds_add_entry(etude_mds_index *index, const etude_mds_entry *entry) {
  etude_error *error = index->memory.error;
  if (etude_check_object_name(error, entry->plain.name) ||
      (entry->codec && etude_check_object_name(error, entry->packed.name)))
    return ETUDE_ERR_DATA;
  const int64_t bytes = entry->plain.bytes;
  if (bytes < 0 || bytes > UINT32_MAX || entry->packed.bytes > UINT32_MAX)
    return etude_mds_refuse(index, "the size of %s is not from 0 to 4 GiB", entry->plain.name);
  if (entry->samples < 0 || entry->samples > bytes / (int64_t)sizeof(uint32_t))
    return etude_mds_refuse(index, "%s cannot have %" PRId64 " samples in %" PRId64 " bytes",
                            entry->plain.name, entry->samples, bytes);
  if (!ETUDE_RESERVE(index->memory.allocator, &index->entries, 1)) return out_of_memory(error);
  index->entries.items[index->entries.count++] = *entry;
  index->samples += entry->samples;
  return ETUDE_OK;
}

/* A gzip file ends with the size of its contents. */
static etude_status read_gzipped(etude_mds_index *self, const etude_bytes *file) {
  uint32_t bytes = 0;
  if (file->count >= sizeof bytes)
    memcpy(&bytes, file->items + file->count - sizeof bytes, sizeof bytes);
  if (bytes > LARGEST_INDEX_BYTES || bytes / MOST_GZIP_RATIO > file->count)
    return etude_mds_refuse(self, "it is damaged, or past the limit of 1 GiB");
  const etude_allocator *allocator = self->memory.allocator;
  uint8_t *plain = etude_allocate_aligned(allocator, bytes, sizeof(void *));
  if (!plain) return out_of_memory(self->memory.error);
  etude_status status = etude_unpack(allocator, self->memory.error, ETUDE_CODEC_GZIP, file->items,
                                     file->count, plain, bytes);
  if (!status) status = etude_mds_read_old_index(self, plain, bytes, ETUDE_CODEC_GZIP);
  etude_free(allocator, plain);
  return status;
}

static etude_status read_json(etude_mds_index *self, const etude_bytes *file) {
  return etude_mds_read_json_index(self, (const char *)file->items, file->count);
}

static etude_status read_old(etude_mds_index *self, const etude_bytes *file) {
  return etude_mds_read_old_index(self, file->items, file->count, ETUDE_CODEC_NONE);
}

static etude_status load(etude_mds_index *self, etude_bytes *file) {
  static const struct {
    const char *name;
    int version;
    etude_status (*read)(etude_mds_index *self, const etude_bytes *file);
  } kinds[] = {
      {"index.json", 2, read_json}, {"index.mds", 1, read_old}, {"index.mds.gz", 1, read_gzipped}};

  etude_error *error = self->memory.error;
  for (size_t i = 0; i < ETUDE_COUNT_OF(kinds); i++) {
    etude_store_call call = {.error = error};
    etude_store_reading all = {.bytes = ETUDE_TO_THE_END};
    etude_status status =
        etude_store_gather(self->store, &call, kinds[i].name, &all, LARGEST_INDEX_BYTES, file);
    if (call.is_missing) continue;
    if (status == ETUDE_ERR_DATA && all.object_bytes > LARGEST_INDEX_BYTES)
      status = etude_mds_refuse(self, "it is past the limit of 1 GiB");
    if (!status && !file->count) status = etude_mds_refuse(self, "it is empty");
    if (status) return etude_store_blame(self->store, error, kinds[i].name, status);
    self->version = kinds[i].version;
    self->edition = all.edition;
    self->digest = etude_hash_content(file->count, file->items, file->count);
    return etude_store_blame(self->store, error, kinds[i].name, kinds[i].read(self, file));
  }
  return etude_fail(error, ETUDE_ERR_IO, "%s is no MDS data set: it has no index.json or index.mds",
                    self->store->address);
}

etude_status etude_mds_index_load(etude_store *store, etude_error *error, etude_mds_index **out) {
  etude_mds_index *self = etude_allocate(store->allocator, 1, sizeof *self);
  if (!self) return out_of_memory(error);
  self->memory = (etude_scratch){.allocator = store->allocator, .error = error};
  self->references = 1;
  self->store = etude_store_retain(store);

  etude_bytes file = {0};
  const etude_status status = load(self, &file);
  etude_free(store->allocator, file.items);
  self->memory.error = NULL;
  if (status)
    etude_mds_index_release(self);
  else
    *out = self;
  return status;
}

etude_mds_index *etude_mds_index_retain(etude_mds_index *index) {
  index->references++;
  return index;
}

void etude_mds_index_release(etude_mds_index *index) {
  if (!index || --index->references > 0) return;
  const etude_allocator *allocator = index->memory.allocator;
  etude_scratch_release(&index->memory);
  etude_free(allocator, index->entries.items);
  etude_free(allocator, index->schemas.items);
  etude_store_release(index->store);
  etude_free(allocator, index);
}

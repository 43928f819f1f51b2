/* The index of version 2. Jansson takes ten times the memory of its text, so it is given an outline
 * of the index, and then one shard's entry at a time. */
#include "formats/bounded_json.h"
#include "formats/byte_list.h"
#include "formats/checksum.h"
#include "mds/index_parts.h"

#include <stdio.h>
#include <string.h>

enum { MOST_ENTRY_VALUES = 1 << 16, MOST_OUTLINE_VALUES = 1 << 22, ENTRY_DEPTH = 2 };

static bool append(const etude_mds_index *index, etude_byte_list *to, const char *text,
                   size_t bytes) {
  return etude_append_bytes(index->memory.allocator, to, (etude_span){text, bytes});
}

/* Replaces each object or list that is in a list at the top by [where it starts, its length]. */
static bool write_outline(const etude_mds_index *index, const char *text, size_t bytes,
                          etude_byte_list *out) {
  size_t copied = 0, start = 0;
  int64_t depth = 0;
  bool quoted = false, in_list = false;
  for (size_t i = 0; i < bytes; i++) {
    if (quoted && text[i] == '\\') {
      i++;
    } else if (text[i] == '"') {
      quoted = !quoted;
    } else if (!quoted && (text[i] == '{' || text[i] == '[')) {
      if (depth == ENTRY_DEPTH - 1) in_list = text[i] == '[';
      if (depth++ == ENTRY_DEPTH) start = i;
    } else if (!quoted && (text[i] == '}' || text[i] == ']') && --depth == ENTRY_DEPTH && in_list) {
      char place[48];
      const int length = snprintf(place, sizeof place, "[%zu,%zu]", start, i + 1 - start);
      if (!append(index, out, text + copied, start - copied) ||
          !append(index, out, place, (size_t)length))
        return false;
      copied = i + 1;
    }
  }
  return append(index, out, text + copied, bytes - copied);
}

static etude_status parse(etude_mds_index *index, const char *text, size_t bytes, size_t most,
                          json_t **out) {
  etude_error *error = index->memory.error;
  const etude_status status = etude_json_parse(error, text, bytes, most, out);
  return status ? etude_fail(error, status, "it %s", error->message) : ETUDE_OK;
}

static const char *text_at(const json_t *list, size_t place) {
  return json_string_value(json_array_get(list, place));
}

static bool is_same_schema(const etude_mds_schema *schema, const json_t *names,
                           const json_t *encodings) {
  if ((size_t)schema->count != json_array_size(names)) return false;
  for (size_t i = 0; i < json_array_size(names); i++)
    if (strcmp(schema->columns[i].name, text_at(names, i)) != 0 ||
        strcmp(schema->columns[i].encoding_name, text_at(encodings, i)) != 0)
      return false;
  return true;
}

static etude_status check_sizes(etude_mds_index *index, const etude_mds_schema *schema,
                                const json_t *sizes) {
  for (int i = 0; i < schema->count; i++) {
    const json_t *size = json_array_get(sizes, (size_t)i);
    const etude_mds_column *column = &schema->columns[i];
    if ((json_is_null(size) ? ETUDE_MDS_VARIABLE : json_integer_value(size)) !=
        column->encoding.bytes)
      return etude_mds_refuse(index, "the size of the column '%s' is not that of %s", column->name,
                              column->encoding_name);
  }
  return ETUDE_OK;
}

static etude_status read_schema(etude_mds_index *index, const json_t *entry, int *out) {
  const json_t *names = json_object_get(entry, "column_names");
  const json_t *encodings = json_object_get(entry, "column_encodings");
  const size_t count = json_array_size(names);
  bool is_whole = json_is_array(names) && json_array_size(encodings) == count;
  for (size_t i = 0; i < count; i++)
    is_whole = is_whole && text_at(names, i) && text_at(encodings, i);
  if (!is_whole) return etude_mds_refuse(index, "it needs a name and an encoding for each column");

  size_t found = 0;
  while (found < index->schemas.count &&
         !is_same_schema(&index->schemas.items[found], names, encodings))
    found++;
  if (found == index->schemas.count) {
    ETUDE_TRY(etude_mds_add_schema(index, count));
    for (size_t i = 0; i < count; i++)
      ETUDE_TRY(etude_mds_add_column(index, text_at(names, i), strlen(text_at(names, i)),
                                     text_at(encodings, i)));
  }
  *out = (int)found;
  return check_sizes(index, &index->schemas.items[found], json_object_get(entry, "column_sizes"));
}

static etude_status read_file(etude_mds_index *index, const json_t *entry, const char *key,
                              etude_mds_file *out) {
  const json_t *file = json_object_get(entry, key), *hashes = json_object_get(file, "hashes");
  const json_t *bytes = json_object_get(file, "bytes");
  const char *name = json_string_value(json_object_get(file, "basename"));
  if (!name || !json_is_integer(bytes) || json_integer_value(bytes) < 0)
    return etude_mds_refuse(index, "its %s needs a basename and a count of bytes", key);
  out->bytes = json_integer_value(bytes);
  ETUDE_TRY(etude_mds_keep_text(index, name, strlen(name), &out->name));
  if (!json_object_size(hashes)) return ETUDE_OK;

  out->hashes = etude_scratch_take(&index->memory, json_object_size(hashes) * sizeof *out->hashes);
  if (!out->hashes) return ETUDE_ERR_MEMORY;
  for (int kind = 0; kind < ETUDE_CHECKSUM_KINDS; kind++) {
    const json_t *hash = json_object_get(hashes, etude_checksum_name(kind));
    if (!hash) continue;
    const char *digits = json_string_value(hash);
    if (!digits || digits[strspn(digits, "0123456789abcdef")])
      return etude_mds_refuse(index, "its %s is not hexadecimal", etude_checksum_name(kind));
    etude_mds_hash *own = &out->hashes[out->hash_count++];
    own->kind = kind;
    ETUDE_TRY(etude_mds_keep_text(index, digits, strlen(digits), &own->digits));
  }
  if (out->hash_count) return ETUDE_OK;
  return etude_mds_refuse(index, "none of the hashes of %s is one that MDS has", name);
}

static etude_status read_entry(etude_mds_index *index, const json_t *given) {
  const char *format = json_string_value(json_object_get(given, "format"));
  if (!format || strcmp(format, "mds") != 0)
    return etude_mds_refuse(index, "its format is '%s', and only 'mds' can be read",
                            format ? format : "");
  const json_t *samples = json_object_get(given, "samples");
  if (json_integer_value(json_object_get(given, "version")) != 2 || !json_is_integer(samples))
    return etude_mds_refuse(index, "it needs the version 2 and a count of samples");

  etude_mds_entry entry = {.samples = json_integer_value(samples)};
  ETUDE_TRY(read_schema(index, given, &entry.schema));
  ETUDE_TRY(read_file(index, given, "raw_data", &entry.plain));
  const char *compression = json_string_value(json_object_get(given, "compression"));
  if (compression && *compression) {
    etude_compression how;
    if (etude_compression_named(index->memory.error, compression, &how)) return ETUDE_ERR_DATA;
    entry.codec = how.codec;
    ETUDE_TRY(read_file(index, given, "zip_data", &entry.packed));
  }
  return etude_mds_add_entry(index, &entry);
}

static etude_status read_entries(etude_mds_index *index, const char *text, const json_t *places) {
  etude_error *error = index->memory.error;
  for (size_t i = 0; i < json_array_size(places); i++) {
    const json_t *place = json_array_get(places, i);
    json_t *entry = NULL;
    etude_status status =
        parse(index, text + json_integer_value(json_array_get(place, 0)),
              (size_t)json_integer_value(json_array_get(place, 1)), MOST_ENTRY_VALUES, &entry);
    if (!status) status = read_entry(index, entry);
    json_decref(entry);
    if (status) return etude_fail(error, status, "entry %zu: %s", i + 1, error->message);
  }
  return ETUDE_OK;
}

static etude_status read_outline(etude_mds_index *index, const char *text, const json_t *outline) {
  const json_t *places = json_object_get(outline, "shards");
  if (!json_is_array(places) || json_integer_value(json_object_get(outline, "version")) != 2)
    return etude_mds_refuse(index, "it needs the version 2 and a list of shards");
  ETUDE_TRY(read_entries(index, text, places));

  const json_t *metadata = json_object_get(outline, "metadata");
  if (!json_is_object(metadata)) return ETUDE_OK;
  char *written = NULL;
  ETUDE_TRY(etude_json_write(index->memory.error, metadata, 0, MOST_OUTLINE_VALUES, &written));
  const etude_status status =
      etude_mds_keep_text(index, written, strlen(written), &index->metadata);
  etude_json_free_text(written);
  return status;
}

etude_status etude_mds_read_json_index(etude_mds_index *index, const char *text, size_t bytes) {
  etude_byte_list outline = {0};
  json_t *parsed = NULL;
  etude_status status = ETUDE_OK;
  if (!write_outline(index, text, bytes, &outline))
    status = etude_fail(index->memory.error, ETUDE_ERR_MEMORY, "out of memory to read it");
  const etude_span whole = etude_bytes_span(&outline);
  if (!status) status = parse(index, whole.text, whole.bytes, MOST_OUTLINE_VALUES, &parsed);
  etude_free(index->memory.allocator, outline.items);
  if (!status) status = read_outline(index, text, parsed);
  json_decref(parsed);
  return status;
}

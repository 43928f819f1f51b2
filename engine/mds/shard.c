#include "mds/shard.h"

#include <inttypes.h>

static size_t offset_of(const etude_mds_shard *self, int64_t sample) {
  if (self->found_offsets) return self->found_offsets[sample];
  uint32_t offset = 0;
  memcpy(&offset, self->contents.data + etude_mds_offset_place(sample), sizeof offset);
  return offset;
}

static etude_status check_offsets(const etude_mds_shard *self, etude_error *error) {
  etude_mds_bytes rest = self->contents;
  const uint64_t count = etude_mds_take_number(&rest, sizeof(uint32_t));
  if (count != (uint64_t)self->samples)
    return etude_fail(error, ETUDE_ERR_DATA,
                      "it has %" PRIu64 " samples, but the index says %" PRId64, count,
                      self->samples);
  size_t least = (size_t)etude_mds_offset_place(self->samples + 1);
  bool is_in_range = least <= self->contents.count;
  for (int64_t i = 0; i <= self->samples && is_in_range; i++) {
    is_in_range = offset_of(self, i) >= least;
    least = offset_of(self, i);
  }
  if (is_in_range && least == self->contents.count) return ETUDE_OK;
  return etude_fail(error, ETUDE_ERR_DATA, "the offsets of its samples are out of range");
}

static etude_status find_offsets(etude_mds_shard *self, const etude_allocator *allocator,
                                 etude_error *error) {
  self->found_offsets = etude_allocate(allocator, (size_t)self->samples + 1, sizeof(uint32_t));
  if (!self->found_offsets) return etude_fail(error, ETUDE_ERR_MEMORY, "out of memory to open it");
  etude_mds_bytes rest = self->contents;
  for (int64_t i = 0; i < self->samples && !rest.ran_out; i++) {
    etude_mds_bytes lengths = etude_mds_take(&rest, (size_t)self->schema->count * sizeof(int64_t));
    while (lengths.count)
      (void)etude_mds_take(&rest, etude_mds_take_number(&lengths, sizeof(int64_t)));
    self->found_offsets[i + 1] = (uint32_t)(self->contents.count - rest.count);
  }
  if (etude_mds_is_used_up(&rest)) return ETUDE_OK;
  return etude_fail(error, ETUDE_ERR_DATA, "the lengths of its samples are out of range");
}

etude_status etude_mds_shard_open(const etude_mds_index *index, const etude_mds_entry *entry,
                                  etude_error *error, const void *contents, size_t bytes,
                                  etude_mds_shard *out) {
  *out = (etude_mds_shard){.schema = &index->schemas.items[entry->schema],
                           .samples = entry->samples,
                           .contents = {contents, bytes, false}};
  if (bytes != (size_t)entry->plain.bytes)
    return etude_fail(error, ETUDE_ERR_DATA, "it has %zu bytes, but the index says %" PRId64, bytes,
                      entry->plain.bytes);
  return index->version == 1 ? find_offsets(out, index->memory.allocator, error)
                             : check_offsets(out, error);
}

void etude_mds_shard_close(const etude_mds_index *index, etude_mds_shard *shard) {
  etude_free(index->memory.allocator, shard->found_offsets);
  shard->found_offsets = NULL;
}

etude_mds_bytes etude_mds_sample(const etude_mds_shard *shard, int64_t sample) {
  /* These were checked, but a file that is mapped may have been written to since. */
  etude_mds_bytes rest = shard->contents;
  const size_t start = offset_of(shard, sample);
  (void)etude_mds_take(&rest, start);
  return etude_mds_take(&rest, offset_of(shard, sample + 1) - start);
}

bool etude_mds_split(const etude_mds_schema *schema, etude_mds_bytes sample,
                     etude_mds_bytes *cells) {
  const size_t width = schema->version == 1 ? sizeof(int64_t) : sizeof(uint32_t);
  etude_mds_bytes lengths = etude_mds_take(&sample, (size_t)schema->variable_count * width);
  for (int i = 0; i < schema->count; i++) {
    const int64_t fixed = schema->columns[i].encoding.bytes;
    const etude_mds_bytes cell =
        etude_mds_take(&sample, fixed == ETUDE_MDS_VARIABLE ? etude_mds_take_number(&lengths, width)
                                                            : (uint64_t)fixed);
    if (cells) cells[i] = cell;
  }
  return etude_mds_is_used_up(&sample);
}

etude_status etude_mds_check_samples(const etude_mds_shard *shard, etude_error *error) {
  for (int64_t i = 0; i < shard->samples; i++)
    if (!etude_mds_split(shard->schema, etude_mds_sample(shard, i), NULL))
      return etude_fail(error, ETUDE_ERR_DATA,
                        "the lengths of the cells of its sample %" PRId64 " are out of range",
                        i + 1);
  return ETUDE_OK;
}

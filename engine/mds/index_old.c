/* The index of version 1. It lists the size of every sample, but a sample tells its own, so those
 * are only checked here. */
#include "mds/bytes.h"
#include "mds/index_parts.h"

#include <stdio.h>

static const uint32_t MAGIC = 0xDA7AD06E;

/* Of the samples, in turn. With a width of 0 all have one size. */
typedef struct sample_sizes {
  size_t width;
  uint64_t common;
  etude_mds_bytes each;
} sample_sizes;

static etude_status damaged(etude_mds_index *index) {
  return etude_mds_refuse(index, "it is truncated or damaged");
}

static etude_status read_fields(etude_mds_index *index, etude_mds_bytes *rest) {
  const uint64_t count = etude_mds_take_number(rest, sizeof(uint32_t));
  etude_mds_bytes lengths = etude_mds_take(rest, count * sizeof(uint32_t));
  if (rest->ran_out || !count) return damaged(index);
  ETUDE_TRY(etude_mds_add_schema(index, count));
  for (uint64_t i = 0; i < count; i++) {
    const etude_mds_bytes name =
        etude_mds_take(rest, etude_mds_take_number(&lengths, sizeof(uint32_t)));
    if (name.ran_out) return damaged(index);
    ETUDE_TRY(etude_mds_add_column(index, name.data, name.count, "bytes"));
  }
  return etude_mds_is_used_up(rest) ? ETUDE_OK : damaged(index);
}

static bool add_up(sample_sizes *sizes, uint64_t samples, uint64_t bytes) {
  if (!sizes->width) return sizes->common <= UINT32_MAX && samples * sizes->common == bytes;
  uint64_t sum = 0;
  for (uint64_t i = 0; i < samples && !sizes->each.ran_out; i++)
    sum += etude_mds_take_number(&sizes->each, sizes->width);
  return sum == bytes && !sizes->each.ran_out;
}

static etude_status add_shard(etude_mds_index *index, etude_mds_entry *entry, sample_sizes *sizes) {
  char name[32];
  const size_t length = (size_t)snprintf(name, sizeof name, "%06zu.mds.gz", index->entries.count);
  ETUDE_TRY(etude_mds_keep_text(index, name, length - strlen(".gz"), &entry->plain.name));
  ETUDE_TRY(etude_mds_keep_text(index, name, length, &entry->packed.name));
  ETUDE_TRY(etude_mds_add_entry(index, entry));
  if (add_up(sizes, (uint64_t)entry->samples, (uint64_t)entry->plain.bytes)) return ETUDE_OK;
  return etude_mds_refuse(index, "the sizes of the samples do not add up to that of %s",
                          entry->plain.name);
}

etude_status etude_mds_read_old_index(etude_mds_index *index, const uint8_t *data, size_t bytes,
                                      etude_codec codec) {
  etude_mds_bytes rest = {data, bytes, false};
  if (etude_mds_take_number(&rest, sizeof(uint32_t)) != MAGIC ||
      etude_mds_take_number(&rest, sizeof(uint32_t)) != 1)
    return etude_mds_refuse(index, "it is no index of version 1");
  const uint64_t shards = etude_mds_take_number(&rest, sizeof(uint32_t));
  const uint64_t samples = etude_mds_take_number(&rest, sizeof(int64_t));
  (void)etude_mds_take(&rest, sizeof(int64_t)); /* the bytes of all shards */
  etude_mds_bytes counts = etude_mds_take(&rest, shards * sizeof(int64_t));
  etude_mds_bytes shard_bytes = etude_mds_take(&rest, shards * sizeof(int64_t));

  sample_sizes sizes = {.width = etude_mds_take_number(&rest, sizeof(int32_t))};
  if (sizes.width > sizeof(int64_t) || samples > INT64_MAX / sizeof(int64_t)) return damaged(index);
  sizes.common = etude_mds_take_number(&rest, sizes.width ? 0 : sizeof(int64_t));
  sizes.each = etude_mds_take(&rest, samples * sizes.width);
  ETUDE_TRY(read_fields(index, &rest));

  for (uint64_t i = 0; i < shards; i++) {
    etude_mds_entry entry = {.codec = codec, .packed.bytes = ETUDE_MDS_UNSTATED};
    entry.samples = (int64_t)etude_mds_take_number(&counts, sizeof(int64_t));
    entry.plain.bytes = (int64_t)etude_mds_take_number(&shard_bytes, sizeof(int64_t));
    ETUDE_TRY(add_shard(index, &entry, &sizes));
  }
  return (uint64_t)index->samples == samples ? ETUDE_OK : damaged(index);
}

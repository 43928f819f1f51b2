/* A shard in memory: where its samples are, and their cells. Nothing in it is trusted. */
#ifndef ETUDE_MDS_SHARD_H
#define ETUDE_MDS_SHARD_H

#include "mds/bytes.h"
#include "mds/index.h"

typedef struct etude_mds_shard {
  const etude_mds_schema *schema;
  int64_t samples;
  etude_mds_bytes contents; /* borrowed */
  uint32_t *found_offsets;  /* of version 1, which stores none */
} etude_mds_shard;

/** Checks the size, the count and the offsets against the index. Close it whatever this returns. */
etude_status etude_mds_shard_open(const etude_mds_index *index, const etude_mds_entry *entry,
                                  etude_error *error, const void *contents, size_t bytes,
                                  etude_mds_shard *out);

void etude_mds_shard_close(const etude_mds_index *index, etude_mds_shard *shard);

/** Checks that every sample is made up of its cells, which reads all of the shard. */
etude_status etude_mds_check_samples(const etude_mds_shard *shard, etude_error *error);

etude_mds_bytes etude_mds_sample(const etude_mds_shard *shard, int64_t sample);

/** Finds a cell for each column, unless `cells` is NULL. False if they do not make up the sample.
 */
bool etude_mds_split(const etude_mds_schema *schema, etude_mds_bytes sample,
                     etude_mds_bytes *cells);

/** In a shard of version 2, where the u32 is that tells where a sample starts. */
static inline int64_t etude_mds_offset_place(int64_t sample) {
  return (sample + 1) * (int64_t)sizeof(uint32_t);
}

#endif

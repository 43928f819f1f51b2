/* The index of an MDS data set, of either version. Its memory grows with the shards, never with the
 * samples, and it does not change once it is loaded. */
#ifndef ETUDE_MDS_INDEX_H
#define ETUDE_MDS_INDEX_H

#include "data/scratch.h"
#include "formats/compression.h"
#include "mds/encoding.h"
#include "stores/store.h"

enum { ETUDE_MDS_MAX_COLUMNS = 4096, ETUDE_MDS_MAX_SCHEMAS = 1024, ETUDE_MDS_UNSTATED = -1 };

typedef struct etude_mds_column {
  const char *name, *encoding_name;
  etude_mds_encoding encoding;
} etude_mds_column;

/** The columns of some shards, in the order in which they are stored. */
typedef struct etude_mds_schema {
  int version;
  int count, variable_count;
  etude_mds_column *columns;
} etude_mds_schema;

typedef struct etude_mds_hash {
  int kind; /* of formats/checksum.h */
  const char *digits;
} etude_mds_hash;

typedef struct etude_mds_file {
  const char *name;
  int64_t bytes; /* ETUDE_MDS_UNSTATED for a packed one of version 1 */
  int hash_count;
  etude_mds_hash *hashes; /* the quickest first */
} etude_mds_file;

typedef struct etude_mds_entry {
  int64_t samples;
  int schema;
  etude_codec codec;
  etude_mds_file plain, packed;
} etude_mds_entry;

typedef struct etude_mds_index {
  etude_scratch memory;
  int references; /* 1 when new; changed only on the context's thread */
  etude_store *store;
  int version;
  uint64_t digest;  /* of the index's file; stored runs hold it */
  uint64_t edition; /* of that file, as its store gave it */
  int64_t samples;
  ETUDE_LIST(etude_mds_entry) entries;
  ETUDE_LIST(etude_mds_schema) schemas;
  const char *metadata; /* the JSON under that key, or NULL */
} etude_mds_index;

/** Retains the store. The caller owns *out. */
etude_status etude_mds_index_load(etude_store *store, etude_error *error, etude_mds_index **out);

etude_mds_index *etude_mds_index_retain(etude_mds_index *index);

/** Drops one reference. Accepts NULL. */
void etude_mds_index_release(etude_mds_index *index);

/** The one that is in the store. */
static inline const etude_mds_file *etude_mds_stored_file(const etude_mds_entry *entry) {
  return entry->codec ? &entry->packed : &entry->plain;
}

/** The place of a column, or -1. */
int etude_mds_find_column(const etude_mds_schema *schema, const char *name);

#endif

/* Brings one shard to where it can be read. Each message starts with the shard's address. */
#ifndef ETUDE_STREAMING_FETCH_H
#define ETUDE_STREAMING_FETCH_H

#include "mds/shard.h"
#include "streaming/cache.h"
#include "streaming/stream_set.h"

/** While it is open, nobody evicts it. All zero is closed. */
typedef struct etude_open_shard {
  const etude_mds_index *index;
  etude_mds_shard view;
  bool is_mapped; /* or else its contents are allocated */
} etude_open_shard;

void etude_close_shard(etude_open_shard *shard);

etude_cache etude_cache_of(const etude_stream_set *set);

/** The set's shard that has this name in the cache, or NULL. */
etude_set_shard *etude_shard_named(const etude_stream_set *set, etude_cache_name name);

/** Opens it if that takes no fetching or checking, and says whether it did. */
bool etude_find_shard(const etude_stream_set *set, etude_set_shard *shard, etude_open_shard *out);

typedef struct etude_fetching {
  etude_eviction eviction;
  bool is_urgent;            /* it waits for another reader that is fetching the same shard */
  etude_claim_result result; /* unless ETUDE_CLAIMED, why it was not opened */
} etude_fetching;

etude_status etude_fetch_shard(const etude_stream_set *set, etude_set_shard *shard,
                               etude_store_call *call, etude_fetching *fetching,
                               etude_open_shard *out);

/** Fetches a shard into memory, and checks it by that choice of hashes. Damage is tried again. */
etude_status etude_download_shard(const etude_mds_index *index, const etude_mds_entry *entry,
                                  int hash, etude_store_call *call, etude_open_shard *out);

#endif

/* Reads single samples straight from a store, by ranges, while their shards are on the way. */
#ifndef ETUDE_STREAMING_PEEK_H
#define ETUDE_STREAMING_PEEK_H

#include "streaming/stream_set.h"

typedef struct etude_peek {
  etude_stream_place place;
  bool is_wanted, has_arrived;
  etude_bytes sample; /* the caller frees its items */
} etude_peek;

/** Only a plain shard has ranges, and only without a hash to check is a range as sure as all of it.
 */
bool etude_can_peek(const etude_stream_set *set, const etude_set_shard *shard);

/** Reads those that are wanted, several at a time. Gives up at the first trouble, and says whether
 *  all have arrived. */
bool etude_peek_at(const etude_stream_set *set, const atomic_bool *cancelled, etude_peek *peeks,
                   int64_t count);

#endif

/* A folder of plain shards that any number of readers share, in one process or many. All that they
 * agree on is in file locks, which die with their holders:
 *
 *   NAME.shard       is whole and checked. A reader holds a shared lock, which keeps it there.
 *   NAME.shard.part  is being fetched by whoever has locked it, and has its full size already. One
 *                    without a lock is left over from a crash, and is taken over or removed.
 *   .lock            is held, under a limit, while room is made or a file gets its name.
 *
 * No other file is counted or touched. */
#ifndef ETUDE_STREAMING_CACHE_H
#define ETUDE_STREAMING_CACHE_H

#include "stores/store.h"

#include <limits.h>

#define ETUDE_NEVER INT64_MAX

typedef struct etude_cache_name {
  uint64_t key;
  size_t number;
} etude_cache_name;

/** Decides what a new file may push out. */
typedef struct etude_eviction {
  int64_t needed_at; /* only files that are next used after this go, the latest first */
  bool may_overfill; /* if that is not enough, the limit gives way */
  int64_t (*next_use)(void *user, etude_cache_name name); /* NULL if none is known */
  void (*let_go)(void *user, etude_cache_name name);      /* unlocks it if idle; may be NULL */
  void *user;
} etude_eviction;

typedef struct etude_cache {
  const etude_allocator *allocator;
  const char *folder;
  int64_t limit; /* in bytes, or 0 for none */
} etude_cache;

/** Gives a descriptor that holds a shared lock, as any mapping of it then does, or -1. */
int etude_cache_find(const etude_cache *cache, etude_cache_name name);

void etude_cache_remove(const etude_cache *cache, etude_cache_name name);

/** Removes what crashes have left. */
void etude_cache_sweep(const etude_cache *cache);

typedef enum etude_claim_result {
  ETUDE_CLAIMED, /* and then it must be committed or abandoned */
  ETUDE_CLAIM_IS_TAKEN,
  ETUDE_CLAIM_HAS_NO_ROOM,
} etude_claim_result;

typedef struct etude_claim {
  etude_claim_result result;
  int descriptor;
  char path[PATH_MAX], part[PATH_MAX];
} etude_claim;

/** Asks for the right to add a file, and for room. Makes the folder. */
etude_status etude_cache_claim(const etude_cache *cache, etude_store_call *call,
                               etude_cache_name name, int64_t bytes, const etude_eviction *eviction,
                               etude_claim *out);

/** Afterwards the claim's descriptor is as from etude_cache_find. On failure, abandons it. */
etude_status etude_cache_commit(const etude_cache *cache, etude_store_call *call,
                                etude_claim *claim, const void *data, size_t bytes);

void etude_cache_abandon(etude_claim *claim);

#endif

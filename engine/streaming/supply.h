/* Keeps the threads that read an epoch in shards. Threads of its own fetch them in the order of
 * the schedule, and the cache gives up those whose next use is furthest off. */
#ifndef ETUDE_STREAMING_SUPPLY_H
#define ETUDE_STREAMING_SUPPLY_H

#include "mds/shard.h"
#include "streaming/schedule.h"

enum { ETUDE_MAX_FETCH_THREADS = 256 };

typedef struct etude_supply etude_supply;

/** Borrows the set and the plan. The caller owns *out. */
etude_status etude_supply_open(const etude_stream_set *set, etude_error *error,
                               const etude_stream_plan *plan, const etude_epoch *epoch,
                               etude_share share, int64_t first_batch, etude_supply **out);

/** Each batch from the first is begun and ended once, and few are under way at a time. */
void etude_supply_begin_batch(etude_supply *supply, int64_t batch);
void etude_supply_end_batch(etude_supply *supply, int64_t batch);

typedef enum etude_waiting {
  ETUDE_WAIT,
  ETUDE_WAIT_BRIEFLY, /* and not at all for a shard that has been late before */
  ETUDE_DO_NOT_WAIT,
} etude_waiting;

/** Lends the shard of a position; a batch's positions must rise. *out is NULL if it has not come in
 *  time, and must otherwise be given back soon. Once a shard that is waited for cannot be fetched,
 *  every wait fails. */
etude_status etude_supply_borrow(etude_supply *supply, etude_error *error,
                                 const etude_set_shard *shard, int64_t position,
                                 etude_waiting waiting, const etude_mds_shard **out);
void etude_supply_give_back(etude_supply *supply, const etude_set_shard *shard);

/** Of the shards that the batches under way draw on. */
typedef struct etude_supply_progress {
  int64_t shards, bytes, arrived_bytes;
  const etude_set_shard *awaited; /* NULL if none is */
} etude_supply_progress;

etude_supply_progress etude_supply_measure(etude_supply *supply);

/** Is set once the supply is cancelled. */
const atomic_bool *etude_supply_cancelled(const etude_supply *supply);

/** Makes all waits fail, now and later. */
void etude_supply_cancel(etude_supply *supply);

/** Joins the threads. Nothing may be borrowed. Accepts NULL. */
void etude_supply_close(etude_supply *supply);

#endif

/* What the readers of a supply and its fetching threads share. All functions here but the last need
 * the lock. */
#ifndef ETUDE_STREAMING_SUPPLY_STATE_H
#define ETUDE_STREAMING_SUPPLY_STATE_H

#include "streaming/fetch.h"
#include "streaming/supply.h"

#include <pthread.h>

enum { ETUDE_MOST_BATCHES_UNDER_WAY = 1024 };

typedef struct etude_supply_slot {
  etude_open_shard open;
  int borrowers, waiters;
  int64_t needed_at; /* the first position that waits for it */
  bool is_sought;    /* a reader is looking whether it is at hand */
  bool is_fetching, was_tried;
  bool is_at_hand; /* as far as we know */
  bool is_late;    /* a reader has gone on without it */
  bool may_overfill;
  _Atomic int64_t moved_bytes;
} etude_supply_slot;

typedef ETUDE_LIST(size_t) etude_shard_list; /* with room for all */

struct etude_supply {
  const etude_stream_set *set;
  int64_t batch_size, shards_ahead;
  atomic_bool cancelled;

  pthread_mutex_t lock; /* guards all below */
  pthread_cond_t has_work, has_changed;
  etude_schedule schedule;
  etude_supply_slot *slots;
  etude_shard_list open, awaited;
  int fetching, borrowed;
  bool is_full; /* the cache has no room for a shard that the oldest batch can do without */

  int64_t oldest_batch; /* that has not ended */
  bool has_ended[ETUDE_MOST_BATCHES_UNDER_WAY];
  int64_t passed, reached; /* all positions before the one are read, and none from the other on */
  size_t needs_over, needs_fetched,
      needs_reached; /* how many at the start of the schedule are so */

  etude_status status;
  etude_error error;
  int running;
  pthread_t threads[];
};

static inline void etude_shard_list_drop(etude_shard_list *list, size_t shard) {
  size_t place = 0;
  while (list->items[place] != shard) place++;
  list->items[place] = list->items[--list->count];
}

static inline bool etude_slot_is_idle(const etude_supply_slot *own) {
  return own->open.index && !own->borrowers && !own->waiters;
}

static inline int64_t etude_supply_next_use(etude_supply *self, size_t shard) {
  const etude_need *need = etude_schedule_next(&self->schedule, shard, self->passed);
  return need ? need->first : ETUDE_NEVER;
}

static inline bool etude_supply_is_in_use(etude_supply *self, size_t shard) {
  return etude_supply_next_use(self, shard) < self->reached;
}

static inline void etude_supply_close_shard(etude_supply *self, size_t shard) {
  etude_close_shard(&self->slots[shard].open);
  etude_shard_list_drop(&self->open, shard);
}

static inline void etude_supply_keep_open(etude_supply *self, size_t shard,
                                          etude_open_shard opened) {
  self->slots[shard].open = opened;
  self->slots[shard].is_at_hand = true;
  self->open.items[self->open.count++] = shard;
}

/** Notes that all before this position has been read, and closes the shards that are done with. */
static inline void etude_supply_pass(etude_supply *self, int64_t position) {
  if (position <= self->passed) return;
  self->passed = position;
  const size_t open_before = self->open.count;
  for (size_t i = open_before; i-- > 0;) {
    const size_t shard = self->open.items[i];
    if (etude_slot_is_idle(&self->slots[shard]) && !etude_supply_is_in_use(self, shard))
      etude_supply_close_shard(self, shard);
  }
  if (self->is_full && (self->open.count < open_before || self->awaited.count)) {
    self->is_full = false;
    (void)pthread_cond_broadcast(&self->has_work);
  }
}

static inline bool etude_supply_holds_up_oldest(const etude_supply *self,
                                                const etude_supply_slot *own) {
  return own->waiters && own->needed_at / self->batch_size == self->oldest_batch;
}

/** The life of a fetching thread. */
void *etude_supply_serve(void *supply);

#endif

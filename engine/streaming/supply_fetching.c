/* Which shard a supply fetches next, and what it may push out of the cache for it. */
#include "base/background.h"
#include "streaming/supply_state.h"

enum { NO_SHARD = -1 };
static const double RETRY_SECONDS = 0.005;

static int64_t next_use(void *user, etude_cache_name name) {
  etude_supply *self = user;
  const etude_set_shard *shard = etude_shard_named(self->set, name);
  if (!shard) return ETUDE_NEVER;
  (void)pthread_mutex_lock(&self->lock);
  const int64_t position = etude_supply_next_use(self, (size_t)(shard - self->set->shards));
  (void)pthread_mutex_unlock(&self->lock);
  return position;
}

static void let_go(void *user, etude_cache_name name) {
  etude_supply *self = user;
  const etude_set_shard *named = etude_shard_named(self->set, name);
  if (!named) return;
  const size_t shard = (size_t)(named - self->set->shards);
  (void)pthread_mutex_lock(&self->lock);
  if (etude_slot_is_idle(&self->slots[shard])) etude_supply_close_shard(self, shard);
  self->slots[shard].is_at_hand = self->slots[shard].open.index != NULL;
  (void)pthread_mutex_unlock(&self->lock);
}

static ptrdiff_t choose_awaited(const etude_supply *self) {
  ptrdiff_t chosen = NO_SHARD;
  for (size_t i = 0; i < self->awaited.count && !self->status; i++) {
    const etude_supply_slot *own = &self->slots[self->awaited.items[i]];
    if (own->is_sought || own->is_fetching || own->open.index) continue;
    /* Under a limit, the others keep their turn, lest they take the room of an earlier one. */
    if (self->set->settings.cache_limit && !etude_supply_holds_up_oldest(self, own)) continue;
    if (chosen == NO_SHARD || own->needed_at < self->slots[chosen].needed_at)
      chosen = own - self->slots;
  }
  return chosen;
}

/* Whether the cache can hold the next need's shard, together with all that are needed before it. */
static bool next_fits(etude_supply *self) {
  const etude_need *needs = self->schedule.needs;
  int64_t room = self->set->settings.cache_limit;
  if (!room) return true;
  while (self->needs_over < self->needs_fetched && needs[self->needs_over].end <= self->passed)
    self->needs_over++;
  for (size_t i = self->needs_over; i <= self->needs_fetched; i++) {
    const etude_set_shard *shard = &self->set->shards[needs[i].shard];
    if (etude_schedule_next(&self->schedule, needs[i].shard, self->passed) == &needs[i] &&
        !etude_is_in_place(shard))
      room -= shard->entry->plain.bytes;
  }
  return room >= 0;
}

static const etude_need *choose_ahead(etude_supply *self) {
  const size_t horizon = self->needs_reached + (size_t)self->shards_ahead;
  while (!self->is_full && !self->status && self->needs_fetched < self->schedule.count &&
         self->needs_fetched < horizon) {
    const etude_need *need = &self->schedule.needs[self->needs_fetched];
    const etude_supply_slot *own = &self->slots[need->shard];
    self->is_full = !next_fits(self);
    if (self->is_full || own->is_sought) break;
    self->needs_fetched++;
    if (need->end > self->passed && !own->is_fetching && !own->open.index) return need;
  }
  return NULL;
}

/* Room comes as our own fetches and reads end. With none left, other readers hold it all, and going
 * over the limit is better than waiting for them. */
static void note_no_room(etude_supply *self, etude_supply_slot *own, const etude_need *need) {
  if (need && need < self->schedule.needs + self->needs_fetched)
    self->needs_fetched = (size_t)(need - self->schedule.needs);
  self->is_full = true;
  if (self->needs_over > self->needs_fetched) self->needs_over = self->needs_fetched;
  if (need || !etude_supply_holds_up_oldest(self, own)) return;
  own->may_overfill = !self->fetching && !self->borrowed;
  const struct timespec deadline = etude_deadline_after(own->may_overfill ? 0 : RETRY_SECONDS);
  (void)pthread_cond_timedwait(&self->has_changed, &self->lock, &deadline);
}

/* `need` is NULL if the shard is awaited. A failure ahead of time is left to be met again. */
static void fetch(etude_supply *self, size_t shard, const etude_need *need) {
  etude_supply_slot *own = &self->slots[shard];
  if (etude_supply_holds_up_oldest(self, own)) etude_supply_pass(self, own->needed_at);
  const int64_t needed_at = need ? need->first : own->needed_at;
  etude_fetching fetching = {
      .eviction = {needed_at > self->passed ? needed_at : self->passed, !need && own->may_overfill,
                   next_use, let_go, self},
      .is_urgent = !need,
  };
  etude_error error;
  etude_store_call call = {&error, &self->cancelled, .moved = &own->moved_bytes};
  etude_open_shard opened;
  own->is_fetching = own->was_tried = true;
  own->may_overfill = false;
  own->moved_bytes = 0;
  self->fetching++;
  (void)pthread_mutex_unlock(&self->lock);
  const etude_status status =
      etude_fetch_shard(self->set, &self->set->shards[shard], &call, &fetching, &opened);
  (void)pthread_mutex_lock(&self->lock);
  own->is_fetching = false;
  self->fetching--;

  if (opened.index) etude_supply_keep_open(self, shard, opened);
  if (etude_slot_is_idle(own) && !etude_supply_is_in_use(self, shard))
    etude_supply_close_shard(self, shard);
  if (status && own->waiters && !self->status) {
    self->status = status;
    self->error = error;
  }
  (void)pthread_cond_broadcast(&self->has_changed);
  if (!status && fetching.result == ETUDE_CLAIM_HAS_NO_ROOM) note_no_room(self, own, need);
}

void *etude_supply_serve(void *supply) {
  etude_supply *self = supply;
  (void)pthread_setname_np(pthread_self(), "etude-fetch");
  (void)pthread_mutex_lock(&self->lock);
  while (!atomic_load(&self->cancelled)) {
    const ptrdiff_t awaited = choose_awaited(self);
    const etude_need *need = awaited == NO_SHARD ? choose_ahead(self) : NULL;
    if (awaited != NO_SHARD || need)
      fetch(self, need ? need->shard : (size_t)awaited, need);
    else
      (void)pthread_cond_wait(&self->has_work, &self->lock); /* idle, and closing ends it */
  }
  (void)pthread_mutex_unlock(&self->lock);
  return NULL;
}

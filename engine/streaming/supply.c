#include "streaming/supply.h"

#include "formats/background.h"
#include "streaming/fetch.h"

enum { MOST_BATCHES_UNDER_WAY = 1024, NO_SHARD = -1 };
static const double BRIEF_SECONDS = 0.5, RETRY_SECONDS = 0.005;

typedef struct slot {
  etude_open_shard open;
  int borrowers, waiters;
  int64_t needed_at; /* the first position that waits for it */
  bool is_sought;    /* a reader is looking whether it is at hand */
  bool is_fetching, was_tried;
  bool is_at_hand;   /* as far as we know */
  bool is_late;      /* a reader has gone on without it */
  bool may_overfill;
  _Atomic int64_t moved_bytes;
} slot;

typedef ETUDE_LIST(size_t) shard_list; /* with room for all */

struct etude_supply {
  const etude_stream_set *set;
  int64_t batch_size, shards_ahead;
  atomic_bool cancelled;

  pthread_mutex_t lock; /* guards all below */
  pthread_cond_t has_work, has_changed;
  etude_schedule schedule;
  slot *slots;
  shard_list open, awaited;
  int fetching, borrowed;
  bool is_full; /* the cache has no room for a shard that the oldest batch can do without */

  int64_t oldest_batch; /* that has not ended */
  bool has_ended[MOST_BATCHES_UNDER_WAY];
  int64_t passed, reached; /* all positions before the one are read, and none from the other on */
  size_t needs_over, needs_fetched, needs_reached; /* how many at the start of the schedule are so */

  etude_status status;
  etude_error error;
  int running;
  pthread_t threads[];
};

static void drop_from(shard_list *list, size_t shard) {
  size_t place = 0;
  while (list->items[place] != shard) place++;
  list->items[place] = list->items[--list->count];
}

static bool is_idle(const slot *own) {
  return own->open.index && !own->borrowers && !own->waiters;
}

static int64_t next_use_of(etude_supply *self, size_t shard) {
  const etude_need *need = etude_schedule_next(&self->schedule, shard, self->passed);
  return need ? need->first : ETUDE_NEVER;
}

static bool is_in_use(etude_supply *self, size_t shard) {
  return next_use_of(self, shard) < self->reached;
}

static void close_shard(etude_supply *self, size_t shard) {
  etude_close_shard(&self->slots[shard].open);
  drop_from(&self->open, shard);
}

static void keep_open(etude_supply *self, size_t shard, etude_open_shard opened) {
  self->slots[shard].open = opened;
  self->slots[shard].is_at_hand = true;
  self->open.items[self->open.count++] = shard;
}

static void pass(etude_supply *self, int64_t position) {
  if (position <= self->passed) return;
  self->passed = position;
  const size_t open_before = self->open.count;
  for (size_t i = open_before; i-- > 0;) {
    const size_t shard = self->open.items[i];
    if (is_idle(&self->slots[shard]) && !is_in_use(self, shard)) close_shard(self, shard);
  }
  if (self->is_full && (self->open.count < open_before || self->awaited.count)) {
    self->is_full = false;
    (void)pthread_cond_broadcast(&self->has_work);
  }
}

/* The fetching threads. */

static int64_t next_use(void *user, etude_cache_name name) {
  etude_supply *self = user;
  const etude_set_shard *shard = etude_shard_named(self->set, name);
  if (!shard) return ETUDE_NEVER;
  (void)pthread_mutex_lock(&self->lock);
  const int64_t position = next_use_of(self, (size_t)(shard - self->set->shards));
  (void)pthread_mutex_unlock(&self->lock);
  return position;
}

static void let_go(void *user, etude_cache_name name) {
  etude_supply *self = user;
  const etude_set_shard *named = etude_shard_named(self->set, name);
  if (!named) return;
  const size_t shard = (size_t)(named - self->set->shards);
  (void)pthread_mutex_lock(&self->lock);
  if (is_idle(&self->slots[shard])) close_shard(self, shard);
  self->slots[shard].is_at_hand = self->slots[shard].open.index != NULL;
  (void)pthread_mutex_unlock(&self->lock);
}

static bool holds_up_oldest(const etude_supply *self, const slot *own) {
  return own->waiters && own->needed_at / self->batch_size == self->oldest_batch;
}

static ptrdiff_t choose_awaited(const etude_supply *self) {
  ptrdiff_t chosen = NO_SHARD;
  for (size_t i = 0; i < self->awaited.count && !self->status; i++) {
    const slot *own = &self->slots[self->awaited.items[i]];
    if (own->is_sought || own->is_fetching || own->open.index) continue;
    /* Under a limit, the others keep their turn, lest they take the room of an earlier one. */
    if (self->set->settings.cache_limit && !holds_up_oldest(self, own)) continue;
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
    const slot *own = &self->slots[need->shard];
    self->is_full = !next_fits(self);
    if (self->is_full || own->is_sought) break;
    self->needs_fetched++;
    if (need->end > self->passed && !own->is_fetching && !own->open.index) return need;
  }
  return NULL;
}

/* Room comes as our own fetches and reads end. With none left, other readers hold it all, and going
 * over the limit is better than waiting for them. */
static void note_no_room(etude_supply *self, slot *own, const etude_need *need) {
  if (need && need < self->schedule.needs + self->needs_fetched)
    self->needs_fetched = (size_t)(need - self->schedule.needs);
  self->is_full = true;
  if (self->needs_over > self->needs_fetched) self->needs_over = self->needs_fetched;
  if (need || !holds_up_oldest(self, own)) return;
  own->may_overfill = !self->fetching && !self->borrowed;
  const struct timespec deadline = etude_deadline_after(own->may_overfill ? 0 : RETRY_SECONDS);
  (void)pthread_cond_timedwait(&self->has_changed, &self->lock, &deadline);
}

/* `need` is NULL if the shard is awaited. A failure ahead of time is left to be met again. */
static void fetch(etude_supply *self, size_t shard, const etude_need *need) {
  slot *own = &self->slots[shard];
  if (holds_up_oldest(self, own)) pass(self, own->needed_at);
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

  if (opened.index) keep_open(self, shard, opened);
  if (is_idle(own) && !is_in_use(self, shard)) close_shard(self, shard);
  if (status && own->waiters && !self->status) {
    self->status = status;
    self->error = error;
  }
  (void)pthread_cond_broadcast(&self->has_changed);
  if (!status && fetching.result == ETUDE_CLAIM_HAS_NO_ROOM) note_no_room(self, own, need);
}

static void *serve(void *argument) {
  etude_supply *self = argument;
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

/* The reading threads. */

void etude_supply_begin_batch(etude_supply *supply, int64_t batch) {
  const etude_schedule *schedule = &supply->schedule;
  (void)pthread_mutex_lock(&supply->lock);
  const int64_t end = (batch + 1) * supply->batch_size;
  const size_t before = supply->needs_reached;
  if (end > supply->reached) supply->reached = end;
  while (supply->needs_reached < schedule->count && schedule->needs[supply->needs_reached].first < end)
    supply->needs_reached++;
  if (supply->needs_reached > before) (void)pthread_cond_broadcast(&supply->has_work);
  (void)pthread_mutex_unlock(&supply->lock);
}

void etude_supply_end_batch(etude_supply *supply, int64_t batch) {
  (void)pthread_mutex_lock(&supply->lock);
  supply->has_ended[batch % MOST_BATCHES_UNDER_WAY] = true;
  for (; supply->has_ended[supply->oldest_batch % MOST_BATCHES_UNDER_WAY]; supply->oldest_batch++)
    supply->has_ended[supply->oldest_batch % MOST_BATCHES_UNDER_WAY] = false;
  pass(supply, supply->oldest_batch * supply->batch_size);
  if (supply->awaited.count) (void)pthread_cond_broadcast(&supply->has_work);
  (void)pthread_mutex_unlock(&supply->lock);
}

/* Here and not on the fetching threads, which may all be in the middle of long downloads. */
static void open_if_at_hand(etude_supply *self, size_t shard) {
  slot *own = &self->slots[shard];
  if (own->is_sought || own->is_fetching) return;
  own->is_sought = true;
  (void)pthread_mutex_unlock(&self->lock);
  etude_open_shard opened;
  const bool found = etude_find_shard(self->set, &self->set->shards[shard], &opened);
  (void)pthread_mutex_lock(&self->lock);
  own->is_sought = own->is_at_hand = false;
  if (found) keep_open(self, shard, opened);
  (void)pthread_cond_broadcast(&self->has_changed);
  (void)pthread_cond_broadcast(&self->has_work);
}

static etude_status await(etude_supply *self, etude_error *error, size_t shard, int64_t position,
                          bool is_brief) {
  slot *own = &self->slots[shard];
  if (!own->waiters || position < own->needed_at) own->needed_at = position;
  if (own->waiters++ == 0) self->awaited.items[self->awaited.count++] = shard;
  (void)pthread_cond_broadcast(&self->has_work);

  const struct timespec deadline = etude_deadline_after(BRIEF_SECONDS);
  for (int late = 0; !own->open.index && !self->status && !late;)
    late = is_brief ? pthread_cond_timedwait(&self->has_changed, &self->lock, &deadline)
                    : pthread_cond_wait(&self->has_changed, &self->lock); /* a fetch has deadlines */
  if (--own->waiters == 0) drop_from(&self->awaited, shard);
  if (own->open.index || !self->status) return ETUDE_OK;
  *error = self->error;
  return self->status;
}

etude_status etude_supply_borrow(etude_supply *supply, etude_error *error,
                                 const etude_set_shard *shard, int64_t position,
                                 etude_waiting waiting, const etude_mds_shard **out) {
  const size_t number = (size_t)(shard - supply->set->shards);
  slot *own = &supply->slots[number];
  etude_status status = ETUDE_OK;
  (void)pthread_mutex_lock(&supply->lock);
  if (!own->open.index) open_if_at_hand(supply, number);
  const bool is_coming = own->is_fetching || !own->was_tried;
  if (waiting == ETUDE_WAIT_BRIEFLY && own->is_late && is_coming) waiting = ETUDE_DO_NOT_WAIT;
  if (!own->open.index && waiting != ETUDE_DO_NOT_WAIT)
    status = await(supply, error, number, position, waiting == ETUDE_WAIT_BRIEFLY);

  own->is_late = !own->open.index;
  *out = own->is_late ? NULL : &own->open.view;
  own->borrowers += !own->is_late;
  supply->borrowed += !own->is_late;
  (void)pthread_mutex_unlock(&supply->lock);
  return status;
}

void etude_supply_give_back(etude_supply *supply, const etude_set_shard *shard) {
  (void)pthread_mutex_lock(&supply->lock);
  supply->slots[shard - supply->set->shards].borrowers--;
  supply->borrowed--;
  (void)pthread_mutex_unlock(&supply->lock);
}

etude_supply_progress etude_supply_measure(etude_supply *supply) {
  etude_supply_progress progress = {0};
  (void)pthread_mutex_lock(&supply->lock);
  for (size_t shard = 0; shard < supply->set->shard_count; shard++) {
    const slot *own = &supply->slots[shard];
    if (!own->waiters && !is_in_use(supply, shard)) continue;
    const etude_mds_entry *entry = supply->set->shards[shard].entry;
    const int64_t stated = etude_mds_stored_file(entry)->bytes, moved = own->moved_bytes;
    const int64_t bytes = stated == ETUDE_MDS_UNSTATED ? entry->plain.bytes : stated;
    progress.shards++;
    progress.bytes += bytes;
    progress.arrived_bytes += own->is_at_hand || moved > bytes ? bytes : moved;
    if (own->waiters && (!progress.awaited || holds_up_oldest(supply, own)))
      progress.awaited = &supply->set->shards[shard];
  }
  (void)pthread_mutex_unlock(&supply->lock);
  return progress;
}

static bool allocate_tables(etude_supply *self) {
  const etude_allocator *allocator = self->set->memory.allocator;
  const size_t shards = self->set->shard_count;
  self->slots = etude_allocate(allocator, shards, sizeof *self->slots);
  return self->slots && ETUDE_RESERVE(allocator, &self->open, shards) &&
         ETUDE_RESERVE(allocator, &self->awaited, shards);
}

static etude_status start(etude_supply *self, etude_error *error, int threads) {
  if (!allocate_tables(self))
    return etude_fail(error, ETUDE_ERR_MEMORY, "out of memory to plan an epoch");
  const etude_cache cache = etude_cache_of(self->set);
  etude_cache_sweep(&cache);
  while (self->running < threads && (size_t)self->running < self->set->shard_count &&
         etude_start_background(&self->threads[self->running], serve, self))
    self->running++;
  if (self->running) return ETUDE_OK;
  return etude_fail(error, ETUDE_ERR_DEVICE, "cannot start a thread to fetch shards");
}

etude_status etude_supply_open(const etude_stream_set *set, etude_error *error,
                               const etude_stream_plan *plan, const etude_epoch *epoch,
                               etude_share share, int64_t first_batch, etude_supply **out) {
  const etude_stream_settings *settings = &set->settings;
  const int threads = settings->fetch_threads;
  if (threads < 1 || threads > ETUDE_MAX_FETCH_THREADS)
    return etude_fail(error, ETUDE_ERR_ARGUMENT, "from 1 to %d threads can fetch shards",
                      ETUDE_MAX_FETCH_THREADS);
  etude_supply *self =
      etude_allocate(set->memory.allocator, 1, sizeof *self + (size_t)threads * sizeof(pthread_t));
  if (!self) return etude_fail(error, ETUDE_ERR_MEMORY, "out of memory to plan an epoch");
  self->set = set;
  self->batch_size = epoch->batch_size;
  self->oldest_batch = first_batch;
  self->passed = self->reached = first_batch * epoch->batch_size;
  self->shards_ahead = settings->shards_ahead;
  if (self->shards_ahead < 0)
    self->shards_ahead =
        epoch->shuffle ? (settings->lanes / share.nodes + 1) * settings->window : threads;
  (void)pthread_mutex_init(&self->lock, NULL);
  etude_init_timed_condition(&self->has_work);
  etude_init_timed_condition(&self->has_changed);

  etude_status status =
      etude_schedule_make(set, error, plan, epoch, share, first_batch, &self->schedule);
  if (!status) status = start(self, error, threads);
  if (status)
    etude_supply_close(self);
  else
    *out = self;
  return status;
}

const atomic_bool *etude_supply_cancelled(const etude_supply *supply) {
  return &supply->cancelled;
}

void etude_supply_cancel(etude_supply *supply) {
  (void)pthread_mutex_lock(&supply->lock);
  atomic_store(&supply->cancelled, true);
  if (!supply->status)
    supply->status = etude_fail(&supply->error, ETUDE_ERR_IO, "the epoch has been closed");
  (void)pthread_cond_broadcast(&supply->has_work);
  (void)pthread_cond_broadcast(&supply->has_changed);
  (void)pthread_mutex_unlock(&supply->lock);
}

void etude_supply_close(etude_supply *supply) {
  if (!supply) return;
  const etude_allocator *allocator = supply->set->memory.allocator;
  etude_supply_cancel(supply);
  for (int i = 0; i < supply->running; i++) (void)pthread_join(supply->threads[i], NULL);
  while (supply->open.count) close_shard(supply, supply->open.items[0]);
  (void)pthread_cond_destroy(&supply->has_work);
  (void)pthread_cond_destroy(&supply->has_changed);
  (void)pthread_mutex_destroy(&supply->lock);
  etude_schedule_release(supply->set, &supply->schedule);
  etude_free(allocator, supply->slots);
  etude_free(allocator, supply->open.items);
  etude_free(allocator, supply->awaited.items);
  etude_free(allocator, supply);
}

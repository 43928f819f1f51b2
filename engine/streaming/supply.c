#include "streaming/supply.h"

#include "base/background.h"
#include "streaming/supply_state.h"

static const double BRIEF_SECONDS = 0.5;

void etude_supply_begin_batch(etude_supply *supply, int64_t batch) {
  const etude_schedule *schedule = &supply->schedule;
  (void)pthread_mutex_lock(&supply->lock);
  const int64_t end = (batch + 1) * supply->batch_size;
  const size_t before = supply->needs_reached;
  if (end > supply->reached) supply->reached = end;
  while (supply->needs_reached < schedule->count &&
         schedule->needs[supply->needs_reached].first < end)
    supply->needs_reached++;
  if (supply->needs_reached > before) (void)pthread_cond_broadcast(&supply->has_work);
  (void)pthread_mutex_unlock(&supply->lock);
}

void etude_supply_end_batch(etude_supply *supply, int64_t batch) {
  (void)pthread_mutex_lock(&supply->lock);
  supply->has_ended[batch % ETUDE_MOST_BATCHES_UNDER_WAY] = true;
  for (; supply->has_ended[supply->oldest_batch % ETUDE_MOST_BATCHES_UNDER_WAY];
       supply->oldest_batch++)
    supply->has_ended[supply->oldest_batch % ETUDE_MOST_BATCHES_UNDER_WAY] = false;
  etude_supply_pass(supply, supply->oldest_batch * supply->batch_size);
  if (supply->awaited.count) (void)pthread_cond_broadcast(&supply->has_work);
  (void)pthread_mutex_unlock(&supply->lock);
}

/* Here and not on the fetching threads, which may all be in the middle of long downloads. */
static void open_if_at_hand(etude_supply *self, size_t shard) {
  etude_supply_slot *own = &self->slots[shard];
  if (own->is_sought || own->is_fetching) return;
  own->is_sought = true;
  (void)pthread_mutex_unlock(&self->lock);
  etude_open_shard opened;
  const bool found = etude_find_shard(self->set, &self->set->shards[shard], &opened);
  (void)pthread_mutex_lock(&self->lock);
  own->is_sought = own->is_at_hand = false;
  if (found) etude_supply_keep_open(self, shard, opened);
  (void)pthread_cond_broadcast(&self->has_changed);
  (void)pthread_cond_broadcast(&self->has_work);
}

static etude_status await(etude_supply *self, etude_error *error, size_t shard, int64_t position,
                          bool is_brief) {
  etude_supply_slot *own = &self->slots[shard];
  if (!own->waiters || position < own->needed_at) own->needed_at = position;
  if (own->waiters++ == 0) self->awaited.items[self->awaited.count++] = shard;
  (void)pthread_cond_broadcast(&self->has_work);

  const struct timespec deadline = etude_deadline_after(BRIEF_SECONDS);
  for (int late = 0; !own->open.index && !self->status && !late;)
    late = is_brief
               ? pthread_cond_timedwait(&self->has_changed, &self->lock, &deadline)
               : pthread_cond_wait(&self->has_changed, &self->lock); /* a fetch has deadlines */
  if (--own->waiters == 0) etude_shard_list_drop(&self->awaited, shard);
  if (own->open.index || !self->status) return ETUDE_OK;
  *error = self->error;
  return self->status;
}

etude_status etude_supply_borrow(etude_supply *supply, etude_error *error,
                                 const etude_set_shard *shard, int64_t position,
                                 etude_waiting waiting, const etude_mds_shard **out) {
  const size_t number = (size_t)(shard - supply->set->shards);
  etude_supply_slot *own = &supply->slots[number];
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
    const etude_supply_slot *own = &supply->slots[shard];
    if (!own->waiters && !etude_supply_is_in_use(supply, shard)) continue;
    const etude_mds_entry *entry = supply->set->shards[shard].entry;
    const int64_t stated = etude_mds_stored_file(entry)->bytes, moved = own->moved_bytes;
    const int64_t bytes = stated == ETUDE_MDS_UNSTATED ? entry->plain.bytes : stated;
    progress.shards++;
    progress.bytes += bytes;
    progress.arrived_bytes += own->is_at_hand || moved > bytes ? bytes : moved;
    if (own->waiters && (!progress.awaited || etude_supply_holds_up_oldest(supply, own)))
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
         etude_start_background(&self->threads[self->running], etude_supply_serve, self))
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
  while (supply->open.count) etude_supply_close_shard(supply, supply->open.items[0]);
  (void)pthread_cond_destroy(&supply->has_work);
  (void)pthread_cond_destroy(&supply->has_changed);
  (void)pthread_mutex_destroy(&supply->lock);
  etude_schedule_release(supply->set, &supply->schedule);
  etude_free(allocator, supply->slots);
  etude_free(allocator, supply->open.items);
  etude_free(allocator, supply->awaited.items);
  etude_free(allocator, supply);
}

/* Batch b goes to slot b % slot_count. Threads claim batches in order and fill them unlocked. */
#include "data/prefetcher.h"

#include "base/background.h"

#include <inttypes.h>
#include <stdatomic.h>

enum {
  RING_BYTES = 2 << 20, /* small batches get more slots, so that threads wake less often */
  MAX_SPARE_SLOTS = 64,
  FIELD_ALIGNMENT = 64,
};

typedef struct slot {
  etude_host_batch batch;
  bool filled;
  etude_status status;
  etude_error error;
} slot;

struct etude_prefetcher {
  const etude_allocator *allocator;
  etude_source *source;
  etude_epoch epoch;
  int64_t batch_count;
  double timeout_seconds;
  slot *slots;
  int64_t slot_count;
  int64_t next_lent; /* only the consumer uses it */

  pthread_mutex_t lock; /* guards the two counts below and each slot's `filled` */
  int64_t next_claimed;
  int64_t first_needed; /* the consumer is done with the batches before it */
  pthread_cond_t has_room, has_batch;
  atomic_bool closing;

  int running;
  pthread_t threads[];
};

static int64_t smaller(int64_t a, int64_t b) {
  return a < b ? a : b;
}

static slot *slot_of(const etude_prefetcher *self, int64_t batch) {
  return &self->slots[batch % self->slot_count];
}

static void drop_whole(const etude_prefetcher *self, slot *own) {
  if (own->batch.whole) self->source->functions->drop_batch(own->batch.whole);
  own->batch.whole = NULL;
}

static etude_status read_batch(const etude_prefetcher *self, int64_t batch, slot *into) {
  drop_whole(self, into);
  if (self->source->functions->make_batch)
    return self->source->functions->make_batch(self->source, &self->epoch, batch,
                                               &into->batch.whole, &into->error);
  const etude_source *source = self->source;
  const etude_epoch *epoch = &self->epoch;
  void *row[ETUDE_MAX_FIELDS];
  size_t row_bytes[ETUDE_MAX_FIELDS];
  const int field_count = source->field_count;
  for (int field = 0; field < field_count; field++) {
    row[field] = into->batch.fields[field];
    row_bytes[field] = etude_field_bytes(&source->fields[field]);
  }

  const etude_portion own = etude_epoch_portion(epoch, batch);
  into->batch.rows = own.rows;
  for (int64_t i = 0; i < into->batch.rows && !atomic_load(&self->closing); i++) {
    const int64_t position = own.first + i;
    const int64_t sample = source->functions->sample_at
                               ? source->functions->sample_at(source, epoch, position)
                               : etude_epoch_sample(epoch, position);
    const etude_status status = etude_source_read(source, epoch, sample, row, &into->error);
    if (status)
      return etude_fail(&into->error, status, "sample %" PRId64 ": %s", sample + 1,
                        into->error.message);
    for (int field = 0; field < field_count; field++)
      row[field] = (char *)row[field] + row_bytes[field];
  }
  return ETUDE_OK;
}

static int64_t free_slots(const etude_prefetcher *self) {
  return self->first_needed + self->slot_count - self->next_claimed;
}

static void *serve(void *argument) {
  etude_prefetcher *self = argument;
  (void)pthread_setname_np(pthread_self(), "etude-loader");
  (void)pthread_mutex_lock(&self->lock);
  while (!atomic_load(&self->closing) && self->next_claimed < self->batch_count) {
    if (free_slots(self) == 0) {
      (void)pthread_cond_wait(&self->has_room, &self->lock); /* idle, and closing ends it */
      continue;
    }
    const int64_t batch = self->next_claimed++;
    slot *into = slot_of(self, batch);
    (void)pthread_mutex_unlock(&self->lock);
    into->status = read_batch(self, batch, into);
    (void)pthread_mutex_lock(&self->lock);
    into->filled = true;
    (void)pthread_cond_signal(&self->has_batch);
  }
  (void)pthread_mutex_unlock(&self->lock);
  return NULL;
}

/* If the system refuses a thread, the others or the consumer do its share. */
static void start_threads(etude_prefetcher *self, int64_t count) {
  while (self->running < count &&
         etude_start_background(&self->threads[self->running], serve, self))
    self->running++;
}

/* Besides the slot that is lent, each thread has one to fill and one that is ready. */
static int64_t slots_wanted(const etude_prefetcher *self, int64_t threads, int64_t rows) {
  if (threads == 0) return 1;
  size_t sample_bytes = 1;
  for (int field = 0; field < self->source->field_count; field++)
    sample_bytes += etude_field_bytes(&self->source->fields[field]);
  const int64_t affordable = smaller((int64_t)(RING_BYTES / sample_bytes) / rows, MAX_SPARE_SLOTS);
  const int64_t needed = 2 * threads + 1;
  return needed > affordable || self->source->functions->make_batch ? needed : affordable;
}

static bool allocate_ring(etude_prefetcher *self, int64_t threads, int64_t batches_left) {
  const int64_t rows =
      self->source->functions->make_batch ? 1 : etude_epoch_portion(&self->epoch, 0).rows;
  const int64_t count = smaller(slots_wanted(self, threads, rows), batches_left);
  self->slots = etude_allocate(self->allocator, (size_t)count, sizeof *self->slots);
  if (!self->slots) return false;
  self->slot_count = count;

  for (int field = 0; field < self->source->field_count; field++) {
    size_t bytes = 0;
    if (__builtin_mul_overflow(etude_field_bytes(&self->source->fields[field]), rows, &bytes))
      return false;
    for (int64_t i = 0; i < count; i++) {
      void *buffer = etude_allocate_aligned(self->allocator, bytes, FIELD_ALIGNMENT);
      if (!buffer) return false;
      self->slots[i].batch.fields[field] = buffer;
    }
  }
  return true;
}

static void init_locks(etude_prefetcher *self) {
  (void)pthread_mutex_init(&self->lock, NULL);
  (void)pthread_cond_init(&self->has_room, NULL);
  etude_init_timed_condition(&self->has_batch);
}

static etude_status check_request(etude_error *error, const etude_source *source,
                                  const etude_epoch *epoch, const etude_prefetch_options *options) {
  if (options->threads < 0 || options->threads > ETUDE_MAX_LOADER_THREADS)
    return etude_fail(error, ETUDE_ERR_ARGUMENT,
                      "the number of loader threads must be from 0 to %d, but it is %d",
                      ETUDE_MAX_LOADER_THREADS, options->threads);
  if (epoch->batch_size < 1 || options->first_batch < 0 || !(options->timeout_seconds > 0))
    return etude_fail(error, ETUDE_ERR_ARGUMENT,
                      "a loader needs a batch size and a timeout above 0, and a first batch of at "
                      "least 0");
  if (epoch->samples != source->samples)
    return etude_fail(error, ETUDE_ERR_ARGUMENT,
                      "the epoch has %" PRId64 " samples, but the data set has %" PRId64,
                      epoch->samples, source->samples);
  return ETUDE_OK;
}

etude_status etude_prefetcher_open(const etude_allocator *allocator, etude_error *error,
                                   etude_source *source, const etude_epoch *epoch,
                                   const etude_prefetch_options *options, etude_prefetcher **out) {
  ETUDE_TRY(check_request(error, source, epoch, options));
  const int64_t batch_count =
      source->functions->make_batch ? etude_epoch_batches(epoch) : etude_epoch_own_batches(epoch);
  const int64_t batches_left = batch_count - smaller(options->first_batch, batch_count);
  /* A lone batch needs no thread, unless the caller may want to watch a long wait for it. */
  const bool is_worth_threads = batches_left > (source->functions->cancel ? 0 : 1);
  const int64_t threads = is_worth_threads ? smaller(options->threads, batches_left) : 0;

  etude_prefetcher *self =
      etude_allocate(allocator, 1, sizeof *self + (size_t)threads * sizeof(pthread_t));
  if (!self) return etude_fail(error, ETUDE_ERR_MEMORY, "out of memory for a loader");
  self->allocator = allocator;
  self->source = etude_source_retain(source);
  self->epoch = *epoch;
  self->batch_count = batch_count;
  self->timeout_seconds = options->timeout_seconds;
  self->next_lent = self->next_claimed = self->first_needed = options->first_batch;
  init_locks(self);

  if (batches_left > 0 && !allocate_ring(self, threads, batches_left)) {
    etude_prefetcher_close(self);
    return etude_fail(error, ETUDE_ERR_MEMORY,
                      "out of memory for the loader's batches of %" PRId64 " samples",
                      epoch->batch_size);
  }
  start_threads(self, threads);
  *out = self;
  return ETUDE_OK;
}

/* Gives back the batch that was lent. Returns whether the next one came in time. */
static bool await_batch(etude_prefetcher *self, const slot *wanted, double seconds) {
  const struct timespec deadline = etude_deadline_after(seconds);
  (void)pthread_mutex_lock(&self->lock);
  if (self->first_needed < self->next_lent) slot_of(self, self->first_needed++)->filled = false;
  /* Each waking takes a core from the compute threads, so let the ring drain by half first. */
  if (free_slots(self) >= self->slot_count / 2) (void)pthread_cond_broadcast(&self->has_room);

  while (!wanted->filled)
    if (pthread_cond_timedwait(&self->has_batch, &self->lock, &deadline) != 0) break;
  const bool arrived = wanted->filled;
  (void)pthread_mutex_unlock(&self->lock);
  return arrived;
}

bool etude_prefetcher_wait(etude_prefetcher *prefetcher, double seconds) {
  const int64_t batch = prefetcher->next_lent;
  return batch >= prefetcher->batch_count || prefetcher->running == 0 ||
         await_batch(prefetcher, slot_of(prefetcher, batch), seconds);
}

etude_status etude_prefetcher_next(etude_prefetcher *prefetcher, etude_error *error,
                                   const etude_host_batch **out) {
  const int64_t batch = prefetcher->next_lent;
  *out = NULL;
  if (batch >= prefetcher->batch_count) return ETUDE_OK;

  slot *wanted = slot_of(prefetcher, batch);
  if (prefetcher->running == 0) {
    if (!wanted->status) wanted->status = read_batch(prefetcher, batch, wanted);
  } else if (!await_batch(prefetcher, wanted, prefetcher->timeout_seconds)) {
    return etude_fail(error, ETUDE_ERR_IO,
                      "the loader gave up on batch %" PRId64 " after its timeout of %" PRId64 " ms",
                      batch, (int64_t)(prefetcher->timeout_seconds * 1000));
  }
  if (wanted->status) return etude_fail(error, wanted->status, "%s", wanted->error.message);

  prefetcher->next_lent++;
  *out = &wanted->batch;
  return ETUDE_OK;
}

void etude_prefetcher_close(etude_prefetcher *prefetcher) {
  if (!prefetcher) return;
  (void)pthread_mutex_lock(&prefetcher->lock);
  atomic_store(&prefetcher->closing, true);
  (void)pthread_cond_broadcast(&prefetcher->has_room);
  (void)pthread_mutex_unlock(&prefetcher->lock);
  if (prefetcher->source->functions->cancel)
    prefetcher->source->functions->cancel(prefetcher->source);
  for (int i = 0; i < prefetcher->running; i++) (void)pthread_join(prefetcher->threads[i], NULL);

  (void)pthread_cond_destroy(&prefetcher->has_room);
  (void)pthread_cond_destroy(&prefetcher->has_batch);
  (void)pthread_mutex_destroy(&prefetcher->lock);
  for (int64_t i = 0; i < prefetcher->slot_count; i++) {
    drop_whole(prefetcher, &prefetcher->slots[i]);
    for (int field = 0; field < prefetcher->source->field_count; field++)
      etude_free(prefetcher->allocator, prefetcher->slots[i].batch.fields[field]);
  }
  etude_free(prefetcher->allocator, prefetcher->slots);
  etude_source_release(prefetcher->source);
  etude_free(prefetcher->allocator, prefetcher);
}

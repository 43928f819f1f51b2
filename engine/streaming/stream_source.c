#include "streaming/stream_source.h"

#include "images/image_source.h"
#include "streaming/peek.h"

typedef struct stream_source {
  etude_source base;
  etude_stream_set *set;
  etude_share share;
  etude_stream_plan plan;
  etude_supply *supply;
  atomic_bool has_ranges; /* until a peek fails */
} stream_source;

/* One batch on its way. */
typedef struct gathering {
  stream_source *source;
  const etude_epoch *epoch;
  etude_error *error;
  int64_t rows;
  int64_t *positions;
  etude_peek *peeks; /* one for each row, with its place */
  etude_samples *samples;
} gathering;

static bool may_peek(const gathering *self, int64_t row) {
  return self->source->has_ranges &&
         etude_can_peek(self->source->set, self->peeks[row].place.shard);
}

static void peek_from(gathering *self, int64_t first_row) {
  etude_supply *supply = self->source->supply;
  for (int64_t row = first_row; row < self->rows; row++) {
    etude_peek *peek = &self->peeks[row];
    const etude_mds_shard *shard = NULL;
    if (peek->has_arrived || !may_peek(self, row)) continue;
    if (row > first_row)
      (void)etude_supply_borrow(supply, self->error, peek->place.shard, self->positions[row],
                                ETUDE_DO_NOT_WAIT, &shard);
    if (shard) etude_supply_give_back(supply, peek->place.shard);
    peek->is_wanted = !shard;
  }
  if (!etude_peek_at(self->source->set, etude_supply_cancelled(supply), self->peeks + first_row,
                     self->rows - first_row))
    self->source->has_ranges = false;
}

static etude_status add_row(gathering *self, int64_t row) {
  etude_supply *supply = self->source->supply;
  const etude_peek *peek = &self->peeks[row];
  const etude_mds_shard *shard = NULL;
  while (!shard && !peek->has_arrived) {
    ETUDE_TRY(etude_supply_borrow(supply, self->error, peek->place.shard, self->positions[row],
                                  may_peek(self, row) ? ETUDE_WAIT_BRIEFLY : ETUDE_WAIT, &shard));
    if (!shard) peek_from(self, row);
  }
  const etude_mds_bytes sample =
      shard ? etude_mds_sample(shard, peek->place.sample)
            : (etude_mds_bytes){peek->sample.items, peek->sample.count, false};
  const etude_draws draws = etude_draws_in_epoch(self->epoch, peek->place.id);
  const etude_status status =
      etude_samples_add(self->samples, self->error, peek->place, sample, &draws);
  if (shard) etude_supply_give_back(supply, peek->place.shard);
  return status;
}

static etude_status gather(gathering *self, int64_t batch) {
  const stream_source *source = self->source;
  const etude_allocator *allocator = source->set->memory.allocator;
  const size_t most = (size_t)etude_share_most_rows(source->share, self->epoch);
  self->positions = etude_allocate(allocator, most, sizeof *self->positions);
  self->peeks = etude_allocate(allocator, most, sizeof *self->peeks);
  if (!self->positions || !self->peeks)
    return etude_fail(self->error, ETUDE_ERR_MEMORY, "out of memory for a batch");

  self->rows = etude_share_positions(source->share, source->plan.order.lanes, self->epoch, batch,
                                     self->positions);
  for (int64_t row = 0; row < self->rows; row++)
    self->peeks[row].place = etude_stream_plan_place(&source->plan, self->positions[row]);
  ETUDE_TRY(etude_samples_open(source->set, self->error, self->rows, &self->samples));
  for (int64_t row = 0; row < self->rows; row++) {
    if (atomic_load(etude_supply_cancelled(source->supply)))
      return etude_fail(self->error, ETUDE_ERR_IO, "the epoch has been closed");
    ETUDE_TRY(add_row(self, row));
  }
  return ETUDE_OK;
}

static etude_status make_batch(etude_source *source, const etude_epoch *epoch, int64_t batch,
                               void **out, etude_error *error) {
  gathering self = {.source = (stream_source *)source, .epoch = epoch, .error = error};
  etude_supply_begin_batch(self.source->supply, batch);
  const etude_status status = gather(&self, batch);
  etude_supply_end_batch(self.source->supply, batch);

  const etude_allocator *allocator = self.source->set->memory.allocator;
  for (int64_t row = 0; row < self.rows; row++) etude_free(allocator, self.peeks[row].sample.items);
  etude_free(allocator, self.peeks);
  etude_free(allocator, self.positions);
  if (status)
    etude_samples_close(self.samples);
  else
    *out = self.samples;
  return status;
}

static void drop_batch(void *batch) {
  etude_samples_close(batch);
}

static void cancel(etude_source *source) {
  etude_supply_cancel(((stream_source *)source)->supply);
}

static void close_source(etude_source *source) {
  stream_source *self = (stream_source *)source;
  etude_stream_set *set = self->set;
  etude_supply_close(self->supply);
  etude_stream_plan_release(set, &self->plan);
  etude_free(set->memory.allocator, self);
  etude_stream_set_release(set);
}

static const etude_source_functions functions = {
    .make_batch = make_batch, .drop_batch = drop_batch, .cancel = cancel, .close = close_source};

etude_status etude_stream_source_open(etude_stream_set *set, etude_error *error,
                                      const etude_epoch *epoch, etude_share share,
                                      int64_t first_batch, etude_source **out) {
  ETUDE_TRY(etude_check_share(error, share));
  if (epoch->samples != set->samples || epoch->batch_size < 1 || first_batch < 0 ||
      first_batch > etude_epoch_batches(epoch))
    return etude_fail(error, ETUDE_ERR_ARGUMENT, "that is no batch of an epoch of this data set");
  stream_source *self = etude_allocate(set->memory.allocator, 1, sizeof *self);
  if (!self) return etude_fail(error, ETUDE_ERR_MEMORY, "out of memory to plan an epoch");
  self->base = (etude_source){.functions = &functions, .references = 1, .samples = set->samples};
  self->set = etude_stream_set_retain(set);
  self->share = share;
  self->has_ranges = true;

  etude_status status = etude_stream_plan_epoch(set, error, epoch, &self->plan);
  if (!status)
    status = etude_supply_open(set, error, &self->plan, epoch, share, first_batch, &self->supply);
  if (status)
    close_source(&self->base);
  else
    *out = &self->base;
  return status;
}

etude_supply_progress etude_stream_source_progress(const etude_source *source) {
  return etude_supply_measure(((const stream_source *)source)->supply);
}

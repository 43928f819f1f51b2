#include "streaming/stream_set.h"

#include "base/random.h"
#include "data/permutation.h"
#include "formats/content_hash.h"

#include <string.h>

enum { DRAW_STREAM = 6 }; /* after those of order.c, data/epoch.c and images/image_source.c */

static etude_status out_of_memory(etude_error *error) {
  return etude_fail(error, ETUDE_ERR_MEMORY, "out of memory for a streaming data set");
}

static void *copy_of(etude_stream_set *self, const void *data, size_t bytes) {
  void *copy = etude_scratch_take(&self->memory, bytes);
  return copy ? memcpy(copy, data, bytes) : NULL;
}

static bool keep_text(etude_stream_set *self, const char **text) {
  *text = copy_of(self, *text, strlen(*text) + 1);
  return *text != NULL;
}

static bool keep_settings(etude_stream_set *self, const etude_stream_settings *given) {
  etude_stream_settings own = *given;
  etude_stream_field *fields = copy_of(self, own.fields, (size_t)own.field_count * sizeof *fields);
  own.fields = fields;
  own.streams = copy_of(self, own.streams, own.stream_count * sizeof *own.streams);
  if (!fields || !own.streams || !keep_text(self, &own.cache)) return false;
  for (int i = 0; i < own.field_count; i++)
    if (!keep_text(self, &fields[i].name) || !keep_text(self, &fields[i].column)) return false;
  for (size_t i = 0; i < own.stream_count; i++) etude_mds_index_retain(own.streams[i].index);
  self->settings = own;
  return true;
}

static etude_status check_shard(const etude_stream_set *self, const etude_set_shard *shard) {
  const etude_mds_entry *entry = shard->entry;
  etude_error *error = self->memory.error;
  etude_status status = etude_check_codec(error, entry->codec);
  for (int i = 0; i < self->settings.field_count && !status; i++)
    if (shard->columns[i] < 0)
      status = etude_fail(error, ETUDE_ERR_ARGUMENT, "it has no column '%s'",
                          self->settings.fields[i].column);
  return etude_store_blame(shard->stream->index->store, error, etude_mds_stored_file(entry)->name,
                           status);
}

/* Without hashes, two data sets may well have equal indexes, and so may one that is written again.
 * A cached shard is not checked again, so it serves only readers that ask for the same check. */
static uint64_t cache_key_of(const etude_stream_set *self, const etude_mds_index *index) {
  const char *address = index->store->address;
  const uint64_t key = etude_hash_content(index->digest, address, strlen(address));
  bool has_hashes = true;
  for (size_t i = 0; i < index->entries.count; i++)
    if (!etude_mds_stored_file(&index->entries.items[i])->hash_count) has_hashes = false;
  return etude_hash(etude_hash(key, (uint64_t)self->settings.hash),
                    has_hashes ? 0 : index->edition);
}

static etude_status add_shards(etude_stream_set *self, const etude_stream *stream) {
  const etude_mds_index *index = stream->index;
  const size_t fields = (size_t)self->settings.field_count;
  int *columns = etude_scratch_take(&self->memory, index->schemas.count * fields * sizeof(int));
  if (!columns) return ETUDE_ERR_MEMORY;
  for (size_t i = 0; i < index->schemas.count; i++) {
    const etude_mds_schema *schema = &index->schemas.items[i];
    if (schema->count > self->most_columns) self->most_columns = schema->count;
    for (size_t field = 0; field < fields; field++)
      columns[i * fields + field] =
          etude_mds_find_column(schema, self->settings.fields[field].column);
  }

  const uint64_t key = cache_key_of(self, index);
  for (size_t i = 0; i < index->entries.count; i++) {
    const etude_mds_entry *entry = &index->entries.items[i];
    etude_set_shard *shard = &self->shards[self->shard_count++];
    *shard = (etude_set_shard){stream, entry, columns + (size_t)entry->schema * fields, key, false};
    if (entry->samples) ETUDE_TRY(check_shard(self, shard));
  }
  return ETUDE_OK;
}

static size_t count_runs(const etude_stream_settings *settings) {
  size_t runs = 0;
  for (size_t i = 0; i < settings->stream_count && runs <= ETUDE_MAX_RUNS; i++) {
    const etude_stream *stream = &settings->streams[i];
    const int64_t passes = stream->samples ? (stream->samples - 1) / stream->index->samples + 1 : 0;
    runs +=
        passes > ETUDE_MAX_RUNS ? (size_t)passes : (size_t)passes * stream->index->entries.count;
  }
  return runs;
}

static etude_status fill(etude_stream_set *self) {
  const etude_stream_settings *settings = &self->settings;
  size_t shards = 0;
  for (size_t i = 0; i < settings->stream_count; i++) {
    const etude_stream *stream = &settings->streams[i];
    if (stream->samples < 0 || !stream->index->samples)
      return etude_fail(self->memory.error, ETUDE_ERR_ARGUMENT, "%s has no samples",
                        stream->index->store->address);
    shards += stream->index->entries.count;
  }
  if (count_runs(settings) > ETUDE_MAX_RUNS)
    return etude_fail(self->memory.error, ETUDE_ERR_ARGUMENT,
                      "an epoch is past the limit of %d shards, counting each repeat",
                      ETUDE_MAX_RUNS);
  self->shards = etude_scratch_take(&self->memory, shards * sizeof *self->shards);
  if (!self->shards) return ETUDE_ERR_MEMORY;
  for (size_t i = 0; i < settings->stream_count; i++) {
    ETUDE_TRY(add_shards(self, &settings->streams[i]));
    self->samples += settings->streams[i].samples;
  }
  return ETUDE_OK;
}

etude_status etude_stream_set_open(const etude_allocator *allocator, etude_error *error,
                                   const etude_stream_settings *settings, etude_stream_set **out) {
  etude_stream_set *self = etude_allocate(allocator, 1, sizeof *self);
  if (!self) return out_of_memory(error);
  self->memory = (etude_scratch){.allocator = allocator, .error = error};
  self->references = 1;
  const etude_status status = keep_settings(self, settings) ? fill(self) : ETUDE_ERR_MEMORY;
  self->memory.error = NULL;
  if (status)
    etude_stream_set_release(self);
  else
    *out = self;
  return status == ETUDE_ERR_MEMORY ? out_of_memory(error) : status;
}

etude_stream_set *etude_stream_set_retain(etude_stream_set *set) {
  set->references++;
  return set;
}

void etude_stream_set_release(etude_stream_set *set) {
  if (!set || --set->references > 0) return;
  for (size_t i = 0; i < set->settings.stream_count; i++)
    etude_mds_index_release(set->settings.streams[i].index);
  etude_scratch_release(&set->memory);
  etude_free(set->memory.allocator, set);
}

/* A part takes from each shard in proportion. The phase decides which shards round up. */
static size_t list_runs(etude_set_shard *shards, uint64_t key, etude_stream_run *runs,
                        int64_t *samples) {
  const etude_mds_index *index = shards->stream->index;
  const int64_t whole = index->samples;
  size_t count = 0;
  for (int64_t left = shards->stream->samples; left > 0; left -= whole) {
    const int64_t taken = left < whole ? left : whole;
    __int128_t owed = (int64_t)etude_bits_below(key, (uint64_t)whole);
    for (size_t i = 0; i < index->entries.count; i++, count++) {
      owed += (__int128_t)taken * shards[i].entry->samples;
      samples[count] = (int64_t)(owed / whole);
      owed %= whole;
      runs[count] = (etude_stream_run){&shards[i], samples[count] < shards[i].entry->samples,
                                       etude_hash(key, i)};
    }
  }
  return count;
}

etude_status etude_stream_plan_epoch(const etude_stream_set *set, etude_error *error,
                                     const etude_epoch *epoch, etude_stream_plan *out) {
  const etude_stream_settings *settings = &set->settings;
  const etude_allocator *allocator = set->memory.allocator;
  const size_t runs = count_runs(settings);
  *out = (etude_stream_plan){.runs = etude_allocate(allocator, runs, sizeof *out->runs)};
  int64_t *samples = out->runs ? etude_allocate(allocator, runs, sizeof *samples) : NULL;
  if (!samples) return out_of_memory(error);

  uint64_t key = 0;
  if (epoch->shuffle && settings->draws_anew)
    key = etude_hash(etude_hash(etude_hash(0, epoch->seed), DRAW_STREAM), (uint64_t)epoch->number);
  etude_set_shard *shards = set->shards;
  for (size_t i = 0, listed = 0; i < settings->stream_count; i++) {
    listed += list_runs(shards, etude_hash(key, i), out->runs + listed, samples + listed);
    shards += settings->streams[i].index->entries.count;
  }
  const etude_shuffle shuffle = {epoch->seed, epoch->number, epoch->shuffle ? settings->lanes : 0,
                                 settings->window};
  const etude_status status =
      etude_order_plan(allocator, error, samples, runs, &shuffle, &out->order);
  etude_free(allocator, samples);
  return status;
}

void etude_stream_plan_release(const etude_stream_set *set, etude_stream_plan *plan) {
  etude_order_release(set->memory.allocator, &plan->order);
  etude_free(set->memory.allocator, plan->runs);
  plan->runs = NULL;
}

etude_stream_place etude_stream_plan_place(const etude_stream_plan *plan, int64_t position) {
  const etude_place place = etude_order_place(&plan->order, position);
  const etude_stream_run *run = &plan->runs[place.piece->run];
  const uint64_t whole = (uint64_t)run->shard->entry->samples, in_run = (uint64_t)place.in_run;
  const uint64_t sample = run->is_part ? etude_permute(run->key, whole, in_run) : in_run;
  return (etude_stream_place){place.id, run->shard, (int64_t)sample};
}

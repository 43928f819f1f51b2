#include "streaming/peek.h"

#include "base/background.h"
#include "mds/shard.h"

typedef struct team {
  const atomic_bool *cancelled;
  etude_peek *peeks;
  int64_t count;
  _Atomic int64_t next;
  atomic_bool has_failed;
} team;

bool etude_can_peek(const etude_stream_set *set, const etude_set_shard *shard) {
  const int hash = set->settings.hash;
  return !shard->entry->codec && shard->stream->index->version == 2 &&
         !shard->stream->is_in_place &&
         (hash == ETUDE_NO_HASH || (hash < 0 && shard->entry->plain.hash_count == 0));
}

static bool read_range(const team *self, etude_peek *peek, int64_t first, int64_t bytes) {
  const etude_set_shard *shard = peek->place.shard;
  etude_error ignored; /* the shard's own fetch will say what is wrong */
  etude_store_call call = {&ignored, self->cancelled, .is_optional = true};
  etude_store_reading range = {.first = first, .bytes = bytes};
  peek->sample.count = 0;
  return !etude_store_gather(shard->stream->index->store, &call, shard->entry->plain.name, &range,
                             (size_t)bytes, &peek->sample) &&
         peek->sample.count == (size_t)bytes && range.object_bytes == shard->entry->plain.bytes;
}

static bool read_sample(const team *self, etude_peek *peek) {
  const etude_mds_entry *entry = peek->place.shard->entry;
  uint32_t offsets[2];
  if (!read_range(self, peek, etude_mds_offset_place(peek->place.sample), sizeof offsets))
    return false;
  memcpy(offsets, peek->sample.items, sizeof offsets);
  if (offsets[0] < etude_mds_offset_place(entry->samples + 1) || offsets[0] >= offsets[1] ||
      offsets[1] > entry->plain.bytes ||
      !read_range(self, peek, offsets[0], offsets[1] - offsets[0]))
    return false;
  const etude_mds_schema *schema = &peek->place.shard->stream->index->schemas.items[entry->schema];
  return etude_mds_split(schema, (etude_mds_bytes){peek->sample.items, peek->sample.count, false},
                         NULL);
}

static void *help(void *argument) {
  team *self = argument;
  for (int64_t i = self->next++; i < self->count && !self->has_failed; i = self->next++) {
    etude_peek *peek = &self->peeks[i];
    if (!peek->is_wanted) continue;
    peek->is_wanted = false;
    peek->has_arrived = read_sample(self, peek);
    if (!peek->has_arrived) self->has_failed = true;
  }
  return NULL;
}

bool etude_peek_at(const etude_stream_set *set, const atomic_bool *cancelled, etude_peek *peeks,
                   int64_t count) {
  team self = {.cancelled = cancelled, .peeks = peeks, .count = count};
  pthread_t helpers[ETUDE_MAX_PEEK_THREADS];
  int running = 0;
  while (running < set->settings.peek_threads && running < count - 1 &&
         etude_start_background(&helpers[running], help, &self))
    running++;
  (void)help(&self);
  while (running) (void)pthread_join(helpers[--running], NULL);
  return !self.has_failed;
}

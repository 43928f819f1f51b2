#include "streaming/lookup.h"

#include "streaming/fetch.h"

enum { KEPT_SHARDS = 256 };

struct etude_lookup {
  etude_stream_set *set;
  etude_stream_plan plan;
  etude_samples *lent;
  struct {
    const etude_set_shard *shard;
    etude_open_shard open;
  } kept[KEPT_SHARDS]; /* each shard has one place, which it takes from any other */
};

etude_status etude_lookup_open(etude_stream_set *set, etude_error *error, etude_lookup **out) {
  etude_lookup *self = etude_allocate(set->memory.allocator, 1, sizeof *self);
  if (!self) return etude_fail(error, ETUDE_ERR_MEMORY, "out of memory to read a sample");
  self->set = etude_stream_set_retain(set);
  const etude_status status = etude_stream_plan_epoch(set, error, &(etude_epoch){0}, &self->plan);
  if (status)
    etude_lookup_close(self);
  else
    *out = self;
  return status;
}

/* An open shard cannot be evicted, so under a limit only one is kept. */
static etude_status open_shard(etude_lookup *self, etude_error *error, etude_set_shard *shard,
                               const etude_mds_shard **out) {
  const etude_stream_set *set = self->set;
  const ptrdiff_t place = set->settings.cache_limit ? 0 : (shard - set->shards) % KEPT_SHARDS;
  etude_open_shard *open = &self->kept[place].open;
  *out = &open->view;
  if (open->index && self->kept[place].shard == shard) return ETUDE_OK;
  etude_close_shard(open);
  self->kept[place].shard = shard;
  etude_fetching fetching = {.eviction.may_overfill = true, .is_urgent = true};
  return etude_fetch_shard(set, shard, &(etude_store_call){.error = error}, &fetching, open);
}

etude_status etude_lookup_read(etude_lookup *lookup, etude_error *error, int64_t position,
                               const etude_draws *draws, const etude_samples **out) {
  if (position < 0 || position >= lookup->set->samples)
    return etude_fail(error, ETUDE_ERR_ARGUMENT, "there is no such sample");
  const etude_stream_place place = etude_stream_plan_place(&lookup->plan, position);
  const etude_mds_shard *shard = NULL;
  etude_samples_close(lookup->lent);
  lookup->lent = NULL;
  ETUDE_TRY(open_shard(lookup, error, place.shard, &shard));
  ETUDE_TRY(etude_samples_open(lookup->set, error, 1, &lookup->lent));
  *out = lookup->lent;
  return etude_samples_add(lookup->lent, error, place, etude_mds_sample(shard, place.sample),
                           draws);
}

void etude_lookup_close(etude_lookup *lookup) {
  if (!lookup) return;
  etude_stream_set *set = lookup->set;
  etude_samples_close(lookup->lent);
  for (int i = 0; i < KEPT_SHARDS; i++) etude_close_shard(&lookup->kept[i].open);
  etude_stream_plan_release(set, &lookup->plan);
  etude_free(set->memory.allocator, lookup);
  etude_stream_set_release(set);
}

/* Recently used plans, found by the structure and shapes of a tape. */
#ifndef ETUDE_TENSOR_PLAN_CACHE_H
#define ETUDE_TENSOR_PLAN_CACHE_H

#include "tensor/plan.h"

typedef struct etude_cached_plan etude_cached_plan;

typedef struct etude_plan_cache {
  etude_cached_plan *newest;
  size_t count, tasks;
  uint64_t built;
  double building_seconds;  /* of CPU time, evictions included */
  ETUDE_LIST(uint64_t) key; /* of the tape in hand */
} etude_plan_cache;

/** Finds or builds the plan for the context's tape. *out is valid until the next call. */
etude_status etude_plan_for_tape(etude_context *ctx, const etude_plan **out);

/** Keeps the counts of what was built. */
void etude_plan_cache_evict_all(etude_context *ctx);

void etude_plan_cache_clear(etude_context *ctx);

#endif

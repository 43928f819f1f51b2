/* Memory that is taken piece by piece and released at once, as for the work on one sample. */
#ifndef ETUDE_DATA_SCRATCH_H
#define ETUDE_DATA_SCRATCH_H

#include "base/allocator.h"
#include "base/status.h"

enum { ETUDE_SCRATCH_ALIGNMENT = 64 };

/** Owns all that is taken from it, until it is released. Start with `newest` NULL. */
typedef struct etude_scratch {
  const etude_allocator *allocator;
  etude_error *error;
  void *newest;
} etude_scratch;

/** Returns uninitialised memory, or NULL after explaining. */
void *etude_scratch_take(etude_scratch *scratch, size_t bytes);

void etude_scratch_release(etude_scratch *scratch);

#endif

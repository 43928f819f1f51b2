/* One pass over a data set: which sample stands at each position, and where the batches end.
 * All of it is arithmetic on this value, so an epoch can be entered anywhere, by any thread. */
#ifndef ETUDE_DATA_EPOCH_H
#define ETUDE_DATA_EPOCH_H

#include <stdbool.h>
#include <stdint.h>

/** Epochs, batches, positions and samples all count from 0. */
typedef struct etude_epoch {
  uint64_t seed;
  int64_t number;
  int64_t samples;
  int64_t batch_size; /* at least 1 */
  bool shuffle;
  bool drop_last; /* leave out a short last batch */
} etude_epoch;

int64_t etude_epoch_batches(const etude_epoch *epoch);

/** Batch b holds this many positions, from b * batch_size on. */
int64_t etude_epoch_rows(const etude_epoch *epoch, int64_t batch);

/** Needs position < samples. */
int64_t etude_epoch_sample(const etude_epoch *epoch, int64_t position);

/** Keys the random choices made for a sample, wherever it stands in the epoch. */
uint64_t etude_epoch_sample_key(const etude_epoch *epoch, int64_t sample);

#endif

/* One pass over a data set: which sample stands at each position, and where the batches end.
 * All of it is arithmetic on this value, so an epoch can be entered anywhere, by any thread. */
#ifndef ETUDE_DATA_EPOCH_H
#define ETUDE_DATA_EPOCH_H

#include <stdbool.h>
#include <stdint.h>

/** Which of several ranks reads. Each node has the same number of ranks, and they are neighbours.
 */
typedef struct etude_share {
  int rank, ranks, nodes;
} etude_share;

#define ETUDE_WHOLE_SHARE ((etude_share){0, 1, 1})

/** Epochs, batches, positions and samples all count from 0. */
typedef struct etude_epoch {
  uint64_t seed;
  int64_t number;
  int64_t samples;
  int64_t batch_size; /* at least 1 */
  bool shuffle;
  bool drop_last;    /* leave out a short last batch */
  etude_share share; /* all zero for the whole of each batch */
} etude_epoch;

int64_t etude_epoch_batches(const etude_epoch *epoch);

/** Batch b holds this many positions, from b * batch_size on. */
int64_t etude_epoch_rows(const etude_epoch *epoch, int64_t batch);

/** The share of a batch: a run of its positions. The first ranks have one more than the last. */
typedef struct etude_portion {
  int64_t first, rows;
} etude_portion;

etude_portion etude_epoch_portion(const etude_epoch *epoch, int64_t batch);

/** How many batches have rows for the share. Any others come after them. */
int64_t etude_epoch_own_batches(const etude_epoch *epoch);

/** Needs position < samples. */
int64_t etude_epoch_sample(const etude_epoch *epoch, int64_t position);

/** Keys the random choices made for a sample, wherever it stands in the epoch. */
uint64_t etude_epoch_sample_key(const etude_epoch *epoch, int64_t sample);

#endif

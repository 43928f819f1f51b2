/* Sums the gradients of one backward pass over the ranks, in buckets, while that pass goes on.
 *
 * Buckets start in a fixed order, each as soon as backward has nothing more to add to it. An absent
 * gradient counts as zeros, and stays absent only if no rank has one. */
#ifndef ETUDE_DISTRIBUTED_REDUCER_H
#define ETUDE_DISTRIBUTED_REDUCER_H

#include "distributed/collectives.h"

typedef enum etude_sharding {
  ETUDE_NO_SHARD,
  ETUDE_SHARD_GRAD_OP, /* gradients and the optimizers' state */
  ETUDE_FULL_SHARD,    /* and parameters */
} etude_sharding;

typedef struct etude_parallelism {
  etude_sharding sharding;
  bool in_bfloat16; /* float32 gradients travel as that */
  /** Backward has collectives of its own. If the ranks' graphs differ, buckets would fall between
   *  those in different orders, so they wait for its end. */
  bool postpones;
} etude_parallelism;

typedef struct etude_reduced {
  etude_tensor *parameter;
  etude_tensor *earlier; /* its sharded gradient from the microbatches before */
} etude_reduced;

typedef struct etude_bucket {
  size_t first, count; /* among the members */
  size_t bytes;
  bool is_scattered; /* it has one member, and each rank gets a part of the sum */
  etude_tensor *sum;
  etude_transfer transfer, rest; /* the second is for what a scatter leaves over */
} etude_bucket;

/** Set the first three, and leave the rest zero. */
typedef struct etude_reducer {
  etude_context *ctx;
  etude_parallelism settings;
  bool is_last; /* of a batch's microbatches; before that, only sharded gradients are summed */

  ETUDE_LIST(etude_reduced) members;
  ETUDE_LIST(uint8_t) had_gradient; /* for each of them */
  ETUDE_LIST(etude_bucket) buckets;
  size_t started, finished;
  uint64_t pass; /* of backward */
} etude_reducer;

/** In the order in which backward is likely to finish with them, the same on all ranks. Those that
 *  are frozen, or have been added, are passed over. More may be added after backward. */
etude_status etude_reducer_add(etude_reducer *self, etude_tensor *parameter);

/** etude_backward, with the buckets that it completes. */
etude_status etude_reducer_backward(etude_reducer *self, etude_tensor *loss, etude_tensor *seed);

/** Leaves the sums in the parameters' `grad`. */
etude_status etude_reducer_finish(etude_reducer *self);

void etude_reducer_close(etude_reducer *self);

#endif

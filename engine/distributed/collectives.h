/* Collectives on the tape. One node starts each, and another waits for it, so the kernels between
 * the two run meanwhile. Both count as in-place writes of all their operands, which keeps the
 * planner from moving, fusing or repeating anything across them. A run of the tape ends only when
 * all of its collectives have. */
#ifndef ETUDE_DISTRIBUTED_COLLECTIVES_H
#define ETUDE_DISTRIBUTED_COLLECTIVES_H

#include "tensor/op.h"

/** Stands for the kernel of such a node, which no back end sees. */
#define ETUDE_KERNEL_COLLECTIVE ETUDE_KERNEL_COUNT

/** A collective between its start and its wait. Its caller holds the tensors until then. */
typedef struct etude_transfer {
  etude_collective_kind kind;
  etude_reduction reduction;
  int root;
  etude_tensor *in, *out; /* dense and not sharded; `in` is NULL for those that work in place */
  int64_t number;         /* set by the start */
} etude_transfer;

/* These need a frame. */

void etude_transfer_start(etude_context *ctx, etude_transfer *transfer);

/** Those that started earlier have then finished too. */
void etude_transfer_finish(etude_context *ctx, const etude_transfer *transfer);

/** Both at once. Returns `out`. */
etude_tensor *etude_transfer_run(etude_context *ctx, etude_transfer transfer);

/** A new tensor, outside the gradient graph. Floats narrower than float32 are reduced as that, and
 *  integers as int64. */
etude_tensor *etude_all_reduce(etude_context *ctx, etude_tensor *x, etude_reduction reduction);

/** Overwrites x with the root's. A sharded tensor is one and the same everywhere already. */
etude_tensor *etude_broadcast(etude_context *ctx, etude_tensor *x, int root);

/* For a run of the tape. */

etude_status etude_collective_launch(etude_context *ctx, etude_communicator *communicator,
                                     const etude_task *task, const etude_arguments *arguments);

etude_status etude_collectives_finish(etude_context *ctx, etude_communicator *communicator);

#endif

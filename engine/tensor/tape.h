/* The tape: operators that have been called and have not yet run. */
#ifndef ETUDE_TENSOR_TAPE_H
#define ETUDE_TENSOR_TAPE_H

#include "tensor/op.h"

typedef struct etude_tape_operand {
  etude_layout layout;
  int buffer;    /* or ETUDE_ABSENT, or ETUDE_IMMEDIATE */
  size_t offset; /* in bytes */
} etude_tape_operand;

typedef struct etude_node {
  const etude_op *op;
  etude_attributes attributes;
  etude_scalar scalars[ETUDE_MAX_SCALARS];
  int inputs, outputs;
  size_t first_operand; /* the inputs, then the outputs */
  bool in_place;
  int32_t site;
} etude_node;

typedef struct etude_binding {
  char *address;
  bool is_new;      /* a block taken from the pool for this run */
  int next_vacated; /* links the buffers whose blocks can be used again */
} etude_binding;

typedef struct etude_tape {
  ETUDE_LIST(etude_node) nodes;
  ETUDE_LIST(etude_tape_operand) operands;
  ETUDE_LIST(etude_storage *) buffers; /* in order of first use */
  ETUDE_LIST(etude_call) commits;      /* each holds its tensors */
  ETUDE_LIST(etude_binding) bindings;  /* of the buffers, during a run */
  bool holds_commits;                  /* a flush leaves them waiting: the step is not over */
  bool skips_commits;                  /* the batch is being replayed, and has made its own */
  bool has_collectives;
  etude_tensor *collected;
  uint64_t runs, tasks_run, launches;
  size_t uploaded_bytes;
  size_t largest_bytes; /* to say whom to blame when memory runs out */
  int32_t largest_site;
} etude_tape;

/* The ways to record need a frame, and return output 0. */

/** Records a call whose outputs come from etude_new, and links it into the gradient graph. */
etude_tensor *etude_record(etude_context *ctx, const etude_call *call);

/** Records a call that writes existing tensors, or has no output, outside the gradient graph. */
etude_tensor *etude_record_in_place(etude_context *ctx, const etude_call *call);

/** Likewise, but holds the call back until its outputs are used or the tape is flushed, so that a
 *  fault later in the step still stops it. */
etude_tensor *etude_record_commit(etude_context *ctx, const etude_call *call);

/** Only puts the call on the tape: for one whose other effects have come about already. */
etude_tensor *etude_record_again(etude_context *ctx, const etude_call *call, bool in_place);

/** Whether it has reached its fixed count of nodes, or of bytes uploaded for it. */
bool etude_tape_is_full(const etude_context *ctx);

/** Plans and queues the nodes, and empties the tape. If memory runs out, nothing has run: stored
 *  tensors are as they were, and those that the tape was to make are lost. */
etude_status etude_tape_run(etude_context *ctx);

/** Runs the tape together with the commits. Does not wait for the device. */
etude_status etude_flush(etude_context *ctx);

/** Forgets the commits that are held back. */
void etude_tape_drop_commits(etude_context *ctx);

/** Flushes, waits, and reports what a kernel found wrong. The context stays usable. */
etude_status etude_wait(etude_context *ctx);

/** Drops the references that etude_tensor_release_collected put off. */
void etude_tape_release_collected(etude_context *ctx);

/** Empties the tape. If it did not run, what it was to make is lost. */
void etude_tape_reset(etude_context *ctx, bool ran);

void etude_tape_close(etude_context *ctx);

#endif

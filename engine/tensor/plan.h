/* A plan says how to run any tape of one structure: which nodes matter, which run together, and
 * where in the arena each temporary lies. Scalars, offsets and addresses stay on the tape. */
#ifndef ETUDE_TENSOR_PLAN_H
#define ETUDE_TENSOR_PLAN_H

#include "tensor/tape.h"

typedef enum etude_home {
  ETUDE_HOME_NONE, /* never computed, or transient within a group */
  ETUDE_HOME_ARENA,
  ETUDE_HOME_POOL,
} etude_home;

enum { ETUDE_NO_HOST = -1, ETUDE_NO_STEP = -1 };

typedef struct etude_buffer_plan {
  etude_home home;
  size_t bytes;
  int first_step, last_step;
  /** A temporary lies at `offset` in the arena, or else in the memory of buffer `host`. */
  int host;
  size_t offset;
  int needed_until; /* the last step of itself, or of a temporary that has taken its place */
  size_t lent;      /* of a gradient's bytes, to temporaries that end before it begins */
} etude_buffer_plan;

static inline etude_buffer_plan etude_unused_buffer(size_t bytes) {
  return (etude_buffer_plan){
      .bytes = bytes,
      .first_step = ETUDE_NO_STEP,
      .last_step = ETUDE_NO_STEP,
      .host = ETUDE_NO_HOST,
  };
}

/** One launch: a task, or a fused group. */
typedef struct etude_step {
  int first_task, tasks;
  etude_prepared *prepared;
  size_t workspace_offset, workspace_bytes;
} etude_step;

/** The moment just before a buffer's first step, or just after its last. */
typedef struct etude_lifetime_event {
  int buffer;
  int step;
  bool begins;
} etude_lifetime_event;

typedef struct etude_plan {
  int task_count, step_count, buffer_count, event_count;
  etude_task *tasks;
  int *task_nodes; /* each task's place on the tape */
  etude_step *steps;
  etude_buffer_plan *buffers;   /* the tape's, then those of values that are made again */
  etude_lifetime_event *events; /* in the order of running */
  size_t arena_bytes;
} etude_plan;

/** Nothing has computed it yet, and nobody can read it afterwards. */
static inline bool etude_is_temporary(const etude_storage *storage) {
  return !storage->address && !storage->holders;
}

/** It is a gradient that has yet to be written. */
static inline bool etude_can_lend(const etude_storage *storage) {
  return !storage->address && storage->holders && storage->is_gradient;
}

/** Whether a view covers its buffer, and so starts at offset 0, though offsets are no part of a
 *  plan. */
bool etude_spans_buffer(const etude_plan *plan, const etude_operand *operand);

/** Plans the context's tape. Even on failure, the plan must be discarded. */
etude_status etude_plan_build(etude_context *ctx, etude_plan *plan);

/* The parts of that, in their order. */

/** Adds tasks that make large, cheap values again, so that those need not be kept meanwhile. */
etude_status etude_plan_remake_cheap_values(etude_context *ctx, etude_plan *plan);

/** Gives hosts to the temporaries that can use memory which is idle. */
void etude_plan_share_memory(const etude_tape *tape, etude_plan *plan);

/** Gives each other temporary and workspace a place that is free for as long as it lives. */
etude_status etude_plan_lay_out_arena(etude_context *ctx, etude_plan *plan);

void etude_plan_discard(etude_context *ctx, etude_plan *plan);

#endif

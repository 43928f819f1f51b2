/* A plan says how to run any tape of one structure: which nodes matter, which run together, and
 * where in the arena each temporary lies. Scalars, offsets and addresses stay on the tape. */
#ifndef ETUDE_TENSOR_PLAN_H
#define ETUDE_TENSOR_PLAN_H

#include "tensor/tensor.h"

typedef enum etude_home {
  ETUDE_HOME_NONE, /* never computed, or transient within a group */
  ETUDE_HOME_ARENA,
  ETUDE_HOME_POOL,
} etude_home;

typedef struct etude_buffer_plan {
  etude_home home;
  size_t offset; /* in the arena */
  int first_step, last_step;
} etude_buffer_plan;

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
  etude_buffer_plan *buffers;
  etude_lifetime_event *events; /* in the order of running */
  size_t arena_bytes;
} etude_plan;

/** Nothing has computed it yet, and nobody can read it afterwards. */
static inline bool etude_is_temporary(const etude_storage *storage) {
  return !storage->address && !storage->holders;
}

/** Plans the context's tape. Even on failure, the plan must be discarded. */
etude_status etude_plan_build(etude_context *ctx, etude_plan *plan);

/** Gives each temporary and workspace a place that is free for as long as it lives. */
etude_status etude_plan_lay_out_arena(etude_context *ctx, etude_plan *plan);

void etude_plan_discard(etude_context *ctx, etude_plan *plan);

#endif

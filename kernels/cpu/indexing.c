#include "cpu/indexing.h"

#include "cpu/nest.h"
#include "cpu/planning.h"
#include "cpu/split.h"

#include <string.h>

/* The operands of the nest. The table is what the index points into: x, or dx. */
enum { PICKED, INDEX, TABLE };

typedef struct index_plan {
  etude_nest nest; /* in which the table stands still along the axis */
  int64_t limit, stride, table_count;
  int64_t bytes;
  bool picks_lines; /* one index serves a whole line, which is contiguous on both sides */
} index_plan;

static index_plan plan_of(const etude_layout *picked, const etude_layout *index,
                          const etude_layout *table, int axis) {
  etude_layout still = *table;
  still.strides[axis] = 0;
  index_plan plan = {
      .nest = etude_nest_of((const etude_layout *[ETUDE_NEST_OPERANDS]){picked, index, &still}),
      .limit = table->shape[axis],
      .stride = table->strides[axis],
      .table_count = etude_numel(table),
      .bytes = (int64_t)etude_dtype_bytes(table->dtype),
  };
  plan.picks_lines = plan.nest.strides[INDEX][0] == 0 && plan.nest.strides[PICKED][0] == 1 &&
                     plan.nest.strides[TABLE][0] == 1;
  return plan;
}

static double nanoseconds_of(const index_plan *plan) {
  return (double)plan->nest.count * (plan->picks_lines ? 0.04 * (double)plan->bytes : 1.5);
}

static inline int64_t offset_of(const index_plan *plan, const etude_patch *patch, int operand,
                                int64_t line, int64_t column) {
  const int64_t *strides = plan->nest.strides[operand];
  return patch->offsets[operand] + line * strides[1] + column * strides[0];
}

/* Constant sizes make single elements one instruction each. */
static inline void copy_bytes(char *to, const char *from, int64_t bytes) {
  if (bytes == 4)
    memcpy(to, from, 4);
  else if (bytes == 8)
    memcpy(to, from, 8);
  else if (bytes == 1)
    *to = *from;
  else
    memcpy(to, from, (size_t)bytes);
}

typedef struct gather_job {
  const etude_stage_call *call;
  etude_fault *fault;
} gather_job;

static void gather_patch(const void *context, const etude_patch *patch) {
  const gather_job *job = context;
  const index_plan *plan = job->call->stage->state;
  const char *x = job->call->arguments.in[0];
  const int64_t *index = job->call->arguments.in[1];
  char *y = job->call->arguments.out[0];
  const int64_t run = plan->picks_lines ? patch->width : 1;
  for (int64_t line = 0; line < patch->lines; line++) {
    for (int64_t i = 0; i < patch->width; i += run) {
      const int64_t chosen = index[offset_of(plan, patch, INDEX, line, i)];
      char *to = y + offset_of(plan, patch, PICKED, line, i) * plan->bytes;
      if (chosen >= 0 && chosen < plan->limit) {
        const int64_t from = offset_of(plan, patch, TABLE, line, i) + chosen * plan->stride;
        copy_bytes(to, x + from * plan->bytes, run * plan->bytes);
      } else {
        etude_note_fault(job->fault, ETUDE_FAULT_INDEX, chosen, plan->limit);
        memset(to, 0, (size_t)(run * plan->bytes));
      }
    }
  }
}

static bool stream_gather(const etude_stage_call *call, etude_tile tile) {
  const index_plan *plan = call->stage->state;
  const gather_job job = {call, etude_lane_fault(call, tile)};
  etude_nest_walk(&plan->nest, 0, tile.rows * plan->nest.row_count, gather_patch, &job);
  return true;
}

static etude_status run_gather(const etude_stage_call *call) {
  const index_plan *plan = call->stage->state;
  etude_fault fault = {0};
  const gather_job job = {call, &fault};
  etude_nest_walk(&plan->nest, 0, plan->nest.count, gather_patch, &job);
  fault.site = call->arguments.site;
  if (fault.kind) etude_cpu_set_fault(call->cpu, fault);
  return ETUDE_OK;
}

etude_status etude_plan_gather(etude_cpu *cpu, etude_stage *stage) {
  const etude_task *task = stage->task;
  const etude_layout *y = &task->out[0].layout;
  if (etude_numel(y) == 0 || y->rank == 0) return ETUDE_OK;
  const int axis = task->attributes.axis;
  const index_plan plan = plan_of(y, &task->in[1].layout, &task->in[0].layout, axis);
  stage->nanoseconds = nanoseconds_of(&plan);
  if (plan.nest.row_count) {
    etude_stage_slice(stage, y->shape[0], axis == 0 ? 1U << INDEX : ETUDE_FIRST_TWO, ETUDE_FIRST);
    etude_stage_collect_faults(stage);
    stage->stream = stream_gather;
  } else {
    stage->run = run_gather;
  }
  return etude_stage_keep(cpu, stage, &plan, sizeof plan);
}

/* A part owns the places from `first` to `end` - 1 along the axis. It reads every index and adds
 * only what is its own, so each sum has one order on any number of threads. */
typedef struct scatter_job {
  const etude_stage_call *call;
  int64_t first, end;
} scatter_job;

static void scatter_patch(const void *context, const etude_patch *patch) {
  const scatter_job *job = context;
  const index_plan *plan = job->call->stage->state;
  const float *dy = job->call->arguments.in[0];
  const int64_t *index = job->call->arguments.in[1];
  float *dx = job->call->arguments.out[0];
  const int64_t run = plan->picks_lines ? patch->width : 1;
  for (int64_t line = 0; line < patch->lines; line++) {
    for (int64_t i = 0; i < patch->width; i += run) {
      const int64_t chosen = index[offset_of(plan, patch, INDEX, line, i)];
      if (chosen < job->first || chosen >= job->end) continue;
      const float *restrict from = dy + offset_of(plan, patch, PICKED, line, i);
      float *restrict to = dx + offset_of(plan, patch, TABLE, line, i) + chosen * plan->stride;
      for (int64_t k = 0; k < run; k++) to[k] += from[k];
    }
  }
}

static void scatter_range(const etude_stage_call *call, int64_t first, int64_t count) {
  const index_plan *plan = call->stage->state;
  const scatter_job job = {call, first, first + count};
  etude_nest_walk(&plan->nest, 0, plan->nest.count, scatter_patch, &job);
}

static void clear_range(const etude_stage_call *call, int64_t first, int64_t count) {
  memset((float *)call->arguments.out[0] + first, 0, sizeof(float) * (size_t)count);
}

static etude_status run_scatter_add(const etude_stage_call *call) {
  enum { CLEARING_GRAIN = 4096, WIDTH_TO_SHARE = 32 };
  const index_plan *plan = call->stage->state;
  etude_split(call, plan->table_count, CLEARING_GRAIN, clear_range);
  const bool shares = plan->picks_lines && plan->nest.shape[0] >= WIDTH_TO_SHARE;
  const int64_t parts = shares ? etude_threads_count(call->cpu->threads) : 1;
  etude_split(call, plan->limit, etude_divide_up(plan->limit, parts), scatter_range);
  return ETUDE_OK;
}

etude_status etude_plan_scatter_add(etude_cpu *cpu, etude_stage *stage) {
  const etude_task *task = stage->task;
  const etude_layout *dx = &task->out[0].layout;
  if (!etude_holds_floats(&task->in[0]) || !etude_holds_floats(&task->out[0]) || dx->rank == 0)
    return ETUDE_OK;
  const index_plan plan =
      plan_of(&task->in[0].layout, &task->in[1].layout, dx, task->attributes.axis);
  stage->nanoseconds = nanoseconds_of(&plan) + (double)plan.table_count * 0.1;
  stage->run = run_scatter_add;
  return etude_stage_keep(cpu, stage, &plan, sizeof plan);
}

static bool stream_one_hot(const etude_stage_call *call, etude_tile tile) {
  const etude_layout *layout = &call->stage->task->out[0].layout;
  const int64_t classes = layout->shape[1];
  const int64_t *labels = call->arguments.in[0];
  void *y = call->arguments.out[0];
  etude_fault *fault = etude_lane_fault(call, tile);
  memset(y, 0, (size_t)(tile.rows * classes) * etude_dtype_bytes(layout->dtype));
  for (int64_t row = 0; row < tile.rows; row++) {
    if (labels[row] >= classes)
      etude_note_fault(fault, ETUDE_FAULT_LABEL, labels[row], classes);
    else if (labels[row] >= 0)
      etude_store_integer(layout->dtype, y, row * classes + labels[row], 1);
  }
  return true;
}

etude_status etude_plan_one_hot(etude_cpu *cpu, etude_stage *stage) {
  (void)cpu;
  const etude_layout *y = &stage->task->out[0].layout;
  if (etude_numel(y) == 0) return ETUDE_OK;
  etude_stage_slice(stage, y->shape[0], ETUDE_FIRST, ETUDE_FIRST);
  etude_stage_collect_faults(stage);
  stage->nanoseconds = (double)y->shape[0] * (4 + 0.1 * (double)y->shape[1]);
  stage->stream = stream_one_hot;
  return ETUDE_OK;
}

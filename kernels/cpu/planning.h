/* What the planners of stages have in common. */
#ifndef ETUDE_CPU_PLANNING_H
#define ETUDE_CPU_PLANNING_H

#include "cpu/stage.h"

enum { ETUDE_CACHE_LINE = 64 };

/** Plans a task. On failure the stage holds nothing. */
etude_status etude_stage_open(etude_cpu *cpu, etude_stage_planner *plan, const etude_task *task,
                              etude_stage *stage);
/** Likewise, with the task cut into bands if it can be. */
etude_status etude_stage_open_in_bands(etude_cpu *cpu, etude_stage_planner *plan,
                                       const etude_task *task, etude_stage *stage);
void etude_stage_close(etude_cpu *cpu, etude_stage *stage);

/** Gives the stage a state of `bytes`: a copy of `state`, or zeros if that is NULL. */
etude_status etude_stage_keep(etude_cpu *cpu, etude_stage *stage, const void *state, size_t bytes);

/** Sets of operands, with a bit for each. */
enum { ETUDE_NONE = 0, ETUDE_FIRST = 1, ETUDE_FIRST_TWO = 3, ETUDE_ALL = 0xFF };

/** Slices each operand whose bit is set, unless it is absent or immediate. */
void etude_stage_slice(etude_stage *stage, int64_t rows, unsigned inputs, unsigned outputs);

/** Makes a stage's partial result the first fault of its lane. `finish` raises these in order, so
 *  which fault is reported depends on neither fusion nor the timing of threads. */
void etude_stage_collect_faults(etude_stage *stage);

/** The fault of this tile's lane, in such a stage. Call it once for each tile. */
etude_fault *etude_lane_fault(const etude_stage_call *call, etude_tile tile);

static inline void etude_note_fault(etude_fault *fault, etude_fault_kind kind, int64_t value,
                                    int64_t limit) {
  if (!fault->kind) *fault = (etude_fault){.kind = kind, .value = value, .limit = limit};
}

static inline void *etude_lane_partial(const etude_stage_call *call, int lane) {
  return call->partials + (size_t)lane * call->stage->partial_bytes;
}

/** The room for `count` items, in whole cache lines. */
static inline size_t etude_padded_bytes(int64_t count, size_t item_bytes) {
  return etude_round_up((size_t)count * item_bytes, ETUDE_CACHE_LINE);
}

/** Likewise for floats, and counted in floats. */
static inline int64_t etude_padded_floats(int64_t count) {
  return (int64_t)(etude_padded_bytes(count, sizeof(float)) / sizeof(float));
}

static inline int64_t etude_least(int64_t a, int64_t b) {
  return a < b ? a : b;
}

static inline int64_t etude_greatest(int64_t a, int64_t b) {
  return a > b ? a : b;
}

static inline int64_t etude_divide_up(int64_t value, int64_t divisor) {
  return (value + divisor - 1) / divisor;
}

/** Whether an operand is there, and float32, and has elements. */
static inline bool etude_holds_floats(const etude_operand *operand) {
  return operand->layout.dtype == ETUDE_FLOAT32 && etude_numel(&operand->layout) > 0;
}

#endif

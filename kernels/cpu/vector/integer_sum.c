/* The sum of all elements of an int64 tensor, which is how metrics count. */
#include "cpu/planning.h"
#include "cpu/vector/planners.h"

static bool stream(const etude_stage_call *call, etude_tile tile) {
  const uint64_t *x = call->arguments.in[0];
  const int64_t count = tile.rows * call->stage->task->in[0].layout.strides[0];
  uint64_t *partial = etude_lane_partial(call, tile.lane);
  uint64_t total = tile.opens_lane ? 0 : *partial;
  for (int64_t i = 0; i < count; i++) total += x[i];
  *partial = total;
  return true;
}

static void finish(const etude_stage_call *call) {
  uint64_t total = 0;
  for (int lane = 0; lane < call->lanes; lane++)
    total += *(const uint64_t *)etude_lane_partial(call, lane);
  *(uint64_t *)call->arguments.out[0] = total;
}

etude_status ETUDE_ISA_NAME(plan_integer_sum)(etude_cpu *cpu, etude_stage *stage) {
  (void)cpu;
  const etude_task *task = stage->task;
  const etude_layout *x = &task->in[0].layout;
  const int64_t count = etude_numel(x);
  if (task->attributes.variant != ETUDE_REDUCE_SUM || etude_numel(&task->out[0].layout) != 1)
    return ETUDE_OK;
  if (count < 2 || !etude_is_dense(x) || x->shape[0] * x->strides[0] != count) return ETUDE_OK;

  etude_stage_slice(stage, x->shape[0], ETUDE_FIRST, ETUDE_NONE);
  stage->nanoseconds = (double)count * 0.2;
  stage->partial_bytes = etude_padded_bytes(1, sizeof(uint64_t));
  stage->stream = stream;
  stage->finish = finish;
  return ETUDE_OK;
}

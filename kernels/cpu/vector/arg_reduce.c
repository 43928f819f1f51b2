/* The positions of extremes in float32. A minimum is the maximum of the negated values. */
#include "cpu/nest.h"
#include "cpu/planning.h"
#include "cpu/split.h"
#include "cpu/vector/lanes.h"
#include "cpu/vector/planners.h"

typedef struct search_plan {
  etude_nest nest; /* over the positions, then the starts of x's lines */
  int64_t length, stride;
  float sign;
} search_plan;

static int64_t search_strided(const search_plan *plan, const float *x) {
  int64_t winner = 0;
  float best = -INFINITY;
  for (int64_t i = 0; i < plan->length; i++) {
    const float value = x[i * plan->stride] * plan->sign;
    if (isnan(value)) return i;
    winner = value > best ? i : winner;
    best = value > best ? value : best;
  }
  return winner;
}

static int64_t search_contiguous(const search_plan *plan, const float *x) {
  const float sign = plan->sign;
  floats best = splat(-INFINITY);
  ints has_nan = {0};
  FOR_EACH_VECTOR(plan->length, {
    const floats value = padded(load_lanes(x + at, lanes) * sign, lanes, -INFINITY);
    best = larger(value, best);
    has_nan |= is_nan(value);
  });
  if (any_lane(has_nan)) return search_strided(plan, x);

  const float wanted = largest_lane(best) * sign;
  int64_t winner = 0;
  while (winner + LANES < plan->length && !any_lane(load(x + winner) == wanted)) winner += LANES;
  while (winner + 1 < plan->length && x[winner] != wanted) winner++;
  return winner;
}

static void search_patch(const void *context, const etude_patch *patch) {
  const etude_stage_call *call = context;
  const search_plan *plan = call->stage->state;
  const int64_t *y_strides = plan->nest.strides[0];
  const int64_t *x_strides = plan->nest.strides[1];
  const bool fills_vectors = plan->stride == 1 && plan->length / LANES >= 2;
  for (int64_t line = 0; line < patch->lines; line++) {
    int64_t *y = (int64_t *)call->arguments.out[0] + patch->offsets[0] + line * y_strides[1];
    const float *x = (const float *)call->arguments.in[0] + patch->offsets[1] + line * x_strides[1];
    for (int64_t i = 0; i < patch->width; i++) {
      const float *first = x + i * x_strides[0];
      y[i] = fills_vectors ? search_contiguous(plan, first) : search_strided(plan, first);
    }
  }
}

static void search_range(const etude_stage_call *call, int64_t first, int64_t count) {
  const search_plan *plan = call->stage->state;
  etude_nest_walk(&plan->nest, first, count, search_patch, call);
}

static etude_status run(const etude_stage_call *call) {
  const search_plan *plan = call->stage->state;
  etude_split(call, plan->nest.count, 1, search_range);
  return ETUDE_OK;
}

static bool stream(const etude_stage_call *call, etude_tile tile) {
  const search_plan *plan = call->stage->state;
  search_range(call, 0, tile.rows * plan->nest.row_count);
  return true;
}

etude_status ETUDE_ISA_NAME(plan_arg_reduce)(etude_cpu *cpu, etude_stage *stage) {
  const etude_task *task = stage->task;
  const etude_layout *x = &task->in[0].layout;
  if (!etude_holds_floats(&task->in[0]) || x->rank == 0) return ETUDE_OK;
  const int axis = task->attributes.axis;
  const search_plan plan = {
      .nest = etude_nest_of((const etude_layout *[ETUDE_NEST_OPERANDS]){&task->out[0].layout, x}),
      .length = x->shape[axis],
      .stride = x->strides[axis],
      .sign = task->attributes.variant == ETUDE_REDUCE_MAX ? 1 : -1,
  };
  stage->nanoseconds = (double)etude_numel(x) * (plan.stride == 1 ? 0.3 : 1);
  stage->run = run;
  if (axis != 0) {
    etude_stage_slice(stage, x->shape[0], ETUDE_FIRST, ETUDE_FIRST);
    stage->stream = stream;
  }
  return etude_stage_keep(cpu, stage, &plan, sizeof plan);
}

/* Sums and extremes of float32. Totals are kept in float64, so long sums stay accurate. */
#include "cpu/nest.h"
#include "cpu/planning.h"
#include "cpu/split.h"
#include "cpu/vector/lanes.h"
#include "cpu/vector/planners.h"

enum {
  COLUMNS = 256,         /* totals on the stack */
  WIDEST_PARTIAL = 4096, /* totals in a lane */
  NARROWEST_PERIOD = 64,
  LINES_AT_ONCE = 4,
  STRETCH = 32 * LANES, /* terms summed in float32 */
};

typedef struct reduce_axis {
  int64_t size, x_stride, y_stride;
} reduce_axis;

/* x is [repeat, outer, length, inner], of which the first and the third are reduced. */
typedef struct reduce_plan {
  etude_reduction kind;
  reduce_axis repeat, outer, length, inner;
  double divisor;
  int64_t row_count;
  /** When the rows are reduced, a lane has this many totals, and element i joins i % period. */
  int64_t period;
} reduce_plan;

static double start_of(etude_reduction kind) {
  if (kind == ETUDE_REDUCE_MAX) return -INFINITY;
  return kind == ETUDE_REDUCE_MIN ? INFINITY : 0;
}

ETUDE_INLINE double combine(etude_reduction kind, double total, double value) {
  if (kind == ETUDE_REDUCE_MAX) return ((value > total) | (isnan(value) != 0)) ? value : total;
  if (kind == ETUDE_REDUCE_MIN) return ((value < total) | (isnan(value) != 0)) ? value : total;
  return total + value;
}

/* Each total takes its terms strictly in order. The compiler vectorises across the totals. */
ETUDE_INLINE void combine_lines(etude_reduction kind, double *restrict totals, const float *x,
                                int64_t width, reduce_axis lines) {
  int64_t line = 0;
  for (; line + LINES_AT_ONCE <= lines.size; line += LINES_AT_ONCE) {
    for (int64_t i = 0; i < width; i++) {
      double total = totals[i];
      for (int k = 0; k < LINES_AT_ONCE; k++)
        total = combine(kind, total, x[(line + k) * lines.x_stride + i]);
      totals[i] = total;
    }
  }
  for (; line < lines.size; line++)
    for (int64_t i = 0; i < width; i++)
      totals[i] = combine(kind, totals[i], x[line * lines.x_stride + i]);
}

static void add_columns(etude_reduction kind, double *totals, const float *x, int64_t width,
                        reduce_axis lines) {
  if (kind == ETUDE_REDUCE_MAX)
    combine_lines(ETUDE_REDUCE_MAX, totals, x, width, lines);
  else if (kind == ETUDE_REDUCE_MIN)
    combine_lines(ETUDE_REDUCE_MIN, totals, x, width, lines);
  else
    combine_lines(ETUDE_REDUCE_SUM, totals, x, width, lines);
}

static double fold_line(etude_reduction kind, const float *x, int64_t count) {
  if (kind == ETUDE_REDUCE_MAX || kind == ETUDE_REDUCE_MIN) {
    const float sign = kind == ETUDE_REDUCE_MAX ? 1 : -1;
    floats best = splat(-INFINITY);
    ints has_nan = {0};
    FOR_EACH_VECTOR(count, {
      const floats value = padded(load_lanes(x + at, lanes) * sign, lanes, -INFINITY);
      best = larger(value, best);
      has_nan |= is_nan(value);
    });
    return any_lane(has_nan) ? NAN : largest_lane(best) * sign;
  }
  double total = 0;
  for (int64_t first = 0; first < count; first += STRETCH) {
    floats sum = splat(0);
    FOR_EACH_VECTOR(etude_least(STRETCH, count - first), sum += load_lanes(x + first + at, lanes));
    total += sum_of_lanes(sum);
  }
  return total;
}

static void reduce_columns(const reduce_plan *plan, float *y, const float *x, int64_t width) {
  double totals[COLUMNS];
  for (int64_t i = 0; i < width; i++) totals[i] = start_of(plan->kind);
  for (int64_t i = 0; i < plan->repeat.size; i++) {
    const float *first = x + i * plan->repeat.x_stride;
    if (plan->inner.size == 1)
      totals[0] = combine(plan->kind, totals[0], fold_line(plan->kind, first, plan->length.size));
    else
      add_columns(plan->kind, totals, first, width, plan->length);
  }
  for (int64_t i = 0; i < width; i++) y[i] = (float)(totals[i] / plan->divisor);
}

/* Counts the outputs as [outer, inner]. */
static void reduce_range(const etude_stage_call *call, int64_t first, int64_t count) {
  const reduce_plan *plan = call->stage->state;
  int64_t outer = first / plan->inner.size;
  for (int64_t column = first % plan->inner.size; count > 0; outer++, column = 0) {
    const float *x = (const float *)call->arguments.in[0] + outer * plan->outer.x_stride;
    float *y = (float *)call->arguments.out[0] + outer * plan->outer.y_stride;
    const int64_t end = etude_least(plan->inner.size, column + count);
    count -= end - column;
    for (; column < end; column += COLUMNS)
      reduce_columns(plan, y + column, x + column, etude_least(COLUMNS, end - column));
  }
}

static etude_status run(const etude_stage_call *call) {
  const reduce_plan *plan = call->stage->state;
  const int64_t grain = etude_least(plan->inner.size, NARROWEST_PERIOD);
  etude_split(call, plan->outer.size * plan->inner.size, grain, reduce_range);
  return ETUDE_OK;
}

static bool stream_within_rows(const etude_stage_call *call, etude_tile tile) {
  const reduce_plan *plan = call->stage->state;
  reduce_range(call, 0, tile.rows * (plan->outer.size / call->stage->rows) * plan->inner.size);
  return true;
}

static bool stream_across_rows(const etude_stage_call *call, etude_tile tile) {
  const reduce_plan *plan = call->stage->state;
  const int64_t period = plan->period;
  double *totals = etude_lane_partial(call, tile.lane);
  if (tile.opens_lane)
    for (int64_t i = 0; i < period; i++) totals[i] = start_of(plan->kind);

  const float *x = call->arguments.in[0];
  const int64_t count = tile.rows * plan->row_count;
  const int64_t phase = tile.first * plan->row_count % period;
  const int64_t head = phase ? etude_least(period - phase, count) : 0;
  const reduce_axis whole = {.size = (count - head) / period, .x_stride = period};
  const int64_t done = head + whole.size * period;
  const reduce_axis one = {.size = 1};
  if (head) add_columns(plan->kind, totals + phase, x, head, one);
  add_columns(plan->kind, totals, x + head, period, whole);
  if (done < count) add_columns(plan->kind, totals, x + done, count - done, one);
  return true;
}

static void finish_across_rows(const etude_stage_call *call) {
  const reduce_plan plan = *(const reduce_plan *)call->stage->state;
  const int64_t width = plan.inner.size;
  double *totals = etude_lane_partial(call, 0);
  for (int lane = 0; lane < call->lanes; lane++) {
    const double *partial = etude_lane_partial(call, lane);
    for (int64_t first = lane ? 0 : width; first < plan.period; first += width)
      for (int64_t i = 0; i < width; i++)
        totals[i] = combine(plan.kind, totals[i], partial[first + i]);
  }
  float *y = call->arguments.out[0];
  for (int64_t i = 0; i < width; i++) y[i] = (float)(totals[i] / plan.divisor);
}

/* Takes the nest's next axis if it is of the wanted kind, and otherwise gives one of size 1. */
static reduce_axis take_axis(const etude_nest *nest, int *next, bool is_reduced) {
  if (*next == nest->rank || (nest->strides[1][*next] == 0) != is_reduced)
    return (reduce_axis){1, 1, 1};
  const int axis = (*next)++;
  return (reduce_axis){nest->shape[axis], nest->strides[0][axis], nest->strides[1][axis]};
}

static bool find_axes(reduce_plan *plan, const etude_layout *x, const etude_layout *y) {
  etude_layout spread = *y;
  for (int axis = 0; axis < y->rank; axis++)
    if (y->shape[axis] == 1) spread.strides[axis] = 0;
  const etude_nest nest = etude_nest_of((const etude_layout *[ETUDE_NEST_OPERANDS]){x, &spread});

  int next = 0;
  plan->inner = take_axis(&nest, &next, false);
  plan->length = take_axis(&nest, &next, true);
  plan->outer = take_axis(&nest, &next, false);
  plan->repeat = take_axis(&nest, &next, true);
  plan->row_count = nest.row_count;
  const reduce_axis *fastest = plan->inner.size > 1 ? &plan->inner : &plan->length;
  return next == nest.rank && fastest->x_stride == 1 && plan->inner.y_stride == 1;
}

static void choose_form(etude_stage *stage, reduce_plan *plan, int64_t rows, bool keeps_rows) {
  const int64_t width = plan->inner.size;
  const bool may_stream = rows > 1 && plan->repeat.size == 1;
  if (may_stream && !keeps_rows && plan->length.x_stride == width && plan->outer.size == 1 &&
      width <= WIDEST_PARTIAL) {
    /* Narrow lines are laid side by side, if there are enough to repay merging them at the end. */
    const int64_t abreast =
        etude_least(etude_divide_up(NARROWEST_PERIOD, width), plan->length.size / 8 + 1);
    plan->period = width * abreast;
    etude_stage_slice(stage, rows, ETUDE_FIRST, ETUDE_NONE);
    stage->partial_bytes = etude_padded_bytes(plan->period, sizeof(double));
    stage->stream = stream_across_rows;
    stage->finish = finish_across_rows;
    return;
  }
  stage->run = run;
  if (may_stream && keeps_rows && plan->outer.size > 1) {
    etude_stage_slice(stage, rows, ETUDE_FIRST, ETUDE_FIRST);
    stage->stream = stream_within_rows;
  }
}

etude_status ETUDE_ISA_NAME(plan_reduce)(etude_cpu *cpu, etude_stage *stage) {
  const etude_layout *x = &stage->task->in[0].layout;
  const etude_layout *y = &stage->task->out[0].layout;
  if (x->dtype == ETUDE_INT64) return ETUDE_ISA_NAME(plan_integer_sum)(cpu, stage);
  reduce_plan plan = {.kind = (etude_reduction)stage->task->attributes.variant, .divisor = 1};
  if (!etude_holds_floats(&stage->task->in[0]) || !find_axes(&plan, x, y)) return ETUDE_OK;

  if (plan.kind == ETUDE_REDUCE_MEAN) plan.divisor = (double)(plan.repeat.size * plan.length.size);
  stage->nanoseconds = (double)etude_numel(x) * 0.1 + (double)plan.outer.size * 5;
  const int64_t rows = plan.row_count ? x->shape[0] : 0;
  choose_form(stage, &plan, rows, rows == y->shape[0]);
  return etude_stage_keep(cpu, stage, &plan, sizeof plan);
}

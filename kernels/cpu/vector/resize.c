/* Nearest and bilinear resizing, a line of pixels at a time, and one axis after the other. Each
 * line of a result is gathered by itself, the gradient's too, so threads share no sum. */
#include "cpu/planning.h"
#include "cpu/split.h"
#include "cpu/vector/lanes.h"
#include "cpu/vector/planners.h"

/* An output position lies between two inputs, the second of which has this share. */
typedef struct tap {
  int32_t first, second;
  float fraction;
} tap;

/* The outputs that an input has a share in. */
typedef struct reach {
  int32_t first, end;
} reach;

typedef struct axis {
  int64_t inputs, outputs;
  size_t taps_at, reaches_at; /* in shared memory */
} axis;

/** Makes these lines of the stage's result, which are numbered on through the images. */
typedef void line_maker(const etude_stage_call *call, char *scratch, int64_t first, int64_t end);

typedef struct resizing {
  axis height, width;
  int64_t channels, pixel_bytes;
  int64_t lines; /* of one image of the result */
  line_maker *make_lines;
} resizing;

static tap *taps_of(const etude_stage_call *call, axis along) {
  return (tap *)((char *)call->shared + along.taps_at);
}

static reach *reaches_of(const etude_stage_call *call, axis along) {
  return (reach *)((char *)call->shared + along.reaches_at);
}

static tap tap_at(axis along, int64_t output, bool is_nearest) {
  if (is_nearest) {
    const int32_t nearest = (int32_t)(output * along.inputs / along.outputs);
    return (tap){nearest, nearest, 0};
  }
  const int64_t unit = 2 * along.outputs;
  const int64_t centre = etude_greatest((2 * output + 1) * along.inputs - along.outputs, 0);
  const int32_t first = (int32_t)(centre / unit);
  if (first + 1 == along.inputs) return (tap){first, first, 0};
  return (tap){first, first + 1, (float)((double)(centre % unit) / (double)unit)};
}

static void fill_tables(const etude_stage_call *call, axis along) {
  tap *taps = taps_of(call, along);
  reach *reaches = reaches_of(call, along);
  memset(reaches, 0, sizeof *reaches * (size_t)along.inputs);
  for (int32_t output = 0; output < along.outputs; output++) {
    taps[output] = tap_at(along, output, call->stage->task->attributes.variant == ETUDE_NEAREST);
    for (int32_t input = taps[output].first; input <= taps[output].second; input++) {
      if (reaches[input].end == 0) reaches[input].first = output;
      reaches[input].end = output + 1;
    }
  }
}

static etude_status begin(const etude_stage_call *call) {
  const resizing *plan = call->stage->state;
  fill_tables(call, plan->height);
  fill_tables(call, plan->width);
  return ETUDE_OK;
}

ETUDE_INLINE void pick_pixels(char *y, const char *x, const tap *taps, int64_t count,
                              int64_t bytes) {
  for (int64_t w = 0; w < count; w++)
    memcpy(y + w * bytes, x + taps[w].first * bytes, (size_t)bytes);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): it is a line_maker. */
static void nearest_lines(const etude_stage_call *call, char *scratch, int64_t first, int64_t end) {
  (void)scratch;
  const resizing plan = *(const resizing *)call->stage->state;
  const tap *rows = taps_of(call, plan.height);
  const tap *columns = taps_of(call, plan.width);
  const int64_t count = plan.width.outputs;
  const int64_t line_bytes = count * plan.pixel_bytes;
  const char *last = NULL;
  for (int64_t line = first; line < end; line++) {
    const int64_t source = line / plan.lines * plan.height.inputs + rows[line % plan.lines].first;
    const char *x =
        (const char *)call->arguments.in[0] + source * plan.width.inputs * plan.pixel_bytes;
    char *y = (char *)call->arguments.out[0] + line * line_bytes;
    /* Masks and colour images have pixels too small to repay a call of memcpy. */
    if (x == last)
      memcpy(y, y - line_bytes, (size_t)line_bytes);
    else if (plan.pixel_bytes == sizeof(float))
      pick_pixels(y, x, columns, count, sizeof(float));
    else if (plan.pixel_bytes == sizeof(int64_t))
      pick_pixels(y, x, columns, count, sizeof(int64_t));
    else if (plan.pixel_bytes == 3 * sizeof(float))
      pick_pixels(y, x, columns, count, 3 * sizeof(float));
    else
      pick_pixels(y, x, columns, count, plan.pixel_bytes);
    last = x;
  }
}

ETUDE_INLINE floats blend(const float *first, const float *second, float fraction, int lanes) {
  return multiply_add(load_lanes(second, lanes), splat(fraction),
                      load_lanes(first, lanes) * (1 - fraction));
}

/* A scratch line has room for a vector more than an output line. */
static int64_t scratch_floats(const resizing *plan) {
  return etude_padded_floats(plan->width.outputs * plan->channels + LANES);
}

/* Stores whole vectors, which is quicker: the next pixel overwrites what spills into it. */
static void stretch_line(const etude_stage_call *call, float *line, int64_t source) {
  const resizing plan = *(const resizing *)call->stage->state;
  const float *x =
      (const float *)call->arguments.in[0] + source * plan.width.inputs * plan.channels;
  const tap *columns = taps_of(call, plan.width);
  for (int64_t w = 0; w < plan.width.outputs; w++, line += plan.channels) {
    const float *left = x + columns[w].first * plan.channels;
    const float *right = x + columns[w].second * plan.channels;
    const float fraction = columns[w].fraction;
    FOR_EACH_VECTOR(plan.channels, store(line + at, blend(left + at, right + at, fraction, lanes)));
  }
}

/* Keeps the last even and the last odd line of the input, at the output's width. */
static void bilinear_lines(const etude_stage_call *call, char *scratch, int64_t first,
                           int64_t end) {
  const resizing plan = *(const resizing *)call->stage->state;
  const int64_t count = plan.width.outputs * plan.channels;
  float *const kept[] = {(float *)scratch, (float *)scratch + scratch_floats(&plan)};
  int64_t sources[] = {-1, -1};
  for (int64_t line = first; line < end; line++) {
    const tap row = taps_of(call, plan.height)[line % plan.lines];
    const int64_t top = line / plan.lines * plan.height.inputs;
    for (int64_t source = top + row.first; source <= top + row.second; source++) {
      if (sources[source % 2] != source) stretch_line(call, kept[source % 2], source);
      sources[source % 2] = source;
    }
    const float *above = kept[(top + row.first) % 2];
    const float *below = kept[(top + row.second) % 2];
    float *y = (float *)call->arguments.out[0] + line * count;
    FOR_EACH_VECTOR(count,
                    store_lanes(y + at, blend(above + at, below + at, row.fraction, lanes), lanes));
  }
}

/* Sums the slices of dy, each `count` floats, by the shares that `input` has in them. */
ETUDE_INLINE void gather_shares(float *dx, const float *dy, int64_t count, const tap *taps,
                                reach outputs, int64_t input) {
  FOR_EACH_VECTOR(count, {
    floats sum = splat(0);
    for (int64_t i = outputs.first; i < outputs.end; i++) {
      const float share = taps[i].first == input ? 1 - taps[i].fraction : taps[i].fraction;
      sum = multiply_add(load_lanes(dy + i * count + at, lanes), splat(share), sum);
    }
    store_lanes(dx + at, sum, lanes);
  });
}

static void gradient_lines(const etude_stage_call *call, char *scratch, int64_t first,
                           int64_t end) {
  const resizing plan = *(const resizing *)call->stage->state;
  const int64_t count = plan.width.outputs * plan.channels;
  const tap *columns = taps_of(call, plan.width);
  const reach *across = reaches_of(call, plan.width);
  float *sums = (float *)scratch;
  for (int64_t line = first; line < end; line++) {
    const int64_t h = line % plan.lines;
    const float *dy =
        (const float *)call->arguments.in[0] + line / plan.lines * plan.height.outputs * count;
    gather_shares(sums, dy, count, taps_of(call, plan.height), reaches_of(call, plan.height)[h], h);
    float *dx = (float *)call->arguments.out[0] + line * plan.width.inputs * plan.channels;
    for (int64_t w = 0; w < plan.width.inputs; w++)
      gather_shares(dx + w * plan.channels, sums, plan.channels, columns, across[w], w);
  }
}

static bool stream(const etude_stage_call *call, etude_tile tile) {
  const resizing *plan = call->stage->state;
  plan->make_lines(call, call->scratch, 0, tile.rows * plan->lines);
  return true;
}

static void run_part(void *job, int64_t part, int worker) {
  const etude_stage_call *call = job;
  const resizing *plan = call->stage->state;
  const int64_t parts = etude_count_parts(call->cpu, call->stage->nanoseconds);
  const int64_t lines = call->stage->rows * plan->lines;
  plan->make_lines(call, call->scratch + (size_t)worker * call->stage->scratch_bytes,
                   lines * part / parts, lines * (part + 1) / parts);
}

/* Alone, it shares lines among the threads, so that one large image occupies them all. */
static etude_status run(const etude_stage_call *call) {
  ETUDE_TRY(begin(call));
  etude_threads_run(call->cpu->threads, etude_count_parts(call->cpu, call->stage->nanoseconds),
                    run_part, (void *)call);
  return ETUDE_OK;
}

static axis plan_axis(etude_stage *stage, int64_t inputs, int64_t outputs) {
  const size_t taps_at = stage->shared_bytes;
  const size_t reaches_at = taps_at + etude_padded_bytes(outputs, sizeof(tap));
  stage->shared_bytes = reaches_at + etude_padded_bytes(inputs, sizeof(reach));
  return (axis){inputs, outputs, taps_at, reaches_at};
}

etude_status ETUDE_ISA_NAME(plan_resize)(etude_cpu *cpu, etude_stage *stage) {
  const etude_task *task = stage->task;
  const bool is_forward = task->kernel == ETUDE_KERNEL_RESIZE;
  const bool only_copies = is_forward && task->attributes.variant == ETUDE_NEAREST;
  const etude_layout *x = is_forward ? &task->in[0].layout : &task->out[0].layout;
  const etude_layout *y = is_forward ? &task->out[0].layout : &task->in[0].layout;
  if (x->shape[0] == 0 || (!only_copies && x->dtype != ETUDE_FLOAT32)) return ETUDE_OK;

  resizing plan = {.channels = x->shape[1], .lines = task->out[0].layout.shape[2]};
  plan.pixel_bytes = plan.channels * (int64_t)etude_dtype_bytes(x->dtype);
  plan.height = plan_axis(stage, x->shape[2], y->shape[2]);
  plan.width = plan_axis(stage, x->shape[3], y->shape[3]);
  plan.make_lines = is_forward ? bilinear_lines : gradient_lines;
  if (only_copies) plan.make_lines = nearest_lines;

  etude_stage_slice(stage, x->shape[0], ETUDE_FIRST, ETUDE_FIRST);
  stage->nanoseconds =
      (double)(etude_numel(x) + etude_numel(y)) / (double)etude_least(plan.channels, LANES);
  stage->scratch_bytes = only_copies ? 0 : 2 * sizeof(float) * (size_t)scratch_floats(&plan);
  stage->begin = begin;
  stage->stream = stream;
  stage->run = run;
  return etude_stage_keep(cpu, stage, &plan, sizeof plan);
}

/* Group norm, a sample at a time: one pass sums each channel, the channels' sums give each group's
 * constants, and a second pass applies those. */
#include "cpu/vector/line_sums.h"
#include "cpu/vector/planners.h"

enum { X, WEIGHT, BIAS };
enum { Y, MEAN, SCALE };
enum { GRAD_DY, GRAD_X, GRAD_WEIGHT, GRAD_MEAN, GRAD_SCALE };
enum { DX, SUM_DY_Z, SUM_DY };

typedef struct grouping {
  feature_lines lines;
  int64_t groups, group_channels;
  double share; /* of one element in its group */
} grouping;

/* A worker's scratch memory, in padded lines. With d = x - centre, a result is d * slope + shift,
 * and a gradient adds dy * gain. The centre is taken away first, as it may dwarf the spread. */
typedef struct sample_work {
  line_totals total;
  float *centre, *slope, *shift, *gain;
  float *plain, *products; /* of a stretch */
} sample_work;

enum { DOUBLE_LINES = 3, FLOAT_LINES = 6 };

static sample_work work_of(const etude_stage_call *call, const feature_lines *lines) {
  const int64_t padded = lines->padded;
  double *totals = (double *)call->scratch;
  float *line = (float *)(totals + DOUBLE_LINES * padded);
  return (sample_work){.total = line_totals_at(totals, lines),
                       .centre = line,
                       .slope = line + padded,
                       .shift = line + 2 * padded,
                       .gain = line + 3 * padded,
                       .plain = line + 4 * padded,
                       .products = line + 5 * padded};
}

/* Leaves each channel's totals in the first pixel of their lines. */
static void sum_channels(const sample_work *work, const feature_lines *lines, const float *x,
                         const float *dy) {
  const line_totals total = work->total;
  memset(total.plain, 0, sizeof(double) * (size_t)lines->width);
  memset(total.products, 0, sizeof(double) * (size_t)lines->width);
  add_row((stretch){x, dy, work->centre, work->plain, .products = work->products}, lines, total);
  for (int64_t pixel = lines->channels; pixel < lines->width; pixel += lines->channels) {
    for (int64_t c = 0; c < lines->channels; c++) total.plain[c] += total.plain[pixel + c];
    for (int64_t c = 0; c < lines->channels; c++) total.products[c] += total.products[pixel + c];
  }
}

ETUDE_INLINE void apply(const sample_work *scratch, feature_lines lines, float *y, const float *x,
                        const float *dy, bool has_dy) {
  const sample_work work = *scratch;
  repeat_channels(work.slope, &lines);
  repeat_channels(work.shift, &lines);
  for (int64_t first = 0; first < lines.row_count; first += lines.width) {
    FOR_EACH_VECTOR(etude_least(lines.width, lines.row_count - first), {
      const floats centred = load_lanes(x + first + at, lanes) - load(work.centre + at);
      floats result = multiply_add(centred, load(work.slope + at), load(work.shift + at));
      if (has_dy)
        result = multiply_add(load_lanes(dy + first + at, lanes), load(work.gain + at), result);
      store_lanes(y + first + at, result, lanes);
    });
  }
}

/* Each group's moments are taken about its first element. */
static void set_origins(const sample_work *work, const grouping *by, const float *x) {
  for (int64_t first = 0; first < by->lines.width; first += by->group_channels) {
    const double origin = x[first % by->lines.channels];
    for (int64_t i = 0; i < by->group_channels; i++) work->total.origin[first + i] = origin;
  }
}

/* `place` is the group's among the tile's statistics. */
static void measure_group(const etude_stage_call *call, const sample_work *work, int64_t first,
                          int64_t place) {
  const grouping *by = call->stage->state;
  const float *weight = call->arguments.in[WEIGHT];
  const float *bias = call->arguments.in[BIAS];
  double sum = 0;
  double squares = 0;
  for (int64_t c = first; c < first + by->group_channels; c++) {
    sum += work->total.plain[c];
    squares += work->total.products[c];
  }
  const double offset = sum * by->share;
  const double variance = squares * by->share - offset * offset;
  const double mean = work->total.origin[first] + offset;
  const float eps = (float)call->arguments.scalars[0].real;
  const float scale = 1 / sqrtf((variance < 0 ? 0 : (float)variance) + eps);
  const float centre = (float)mean;
  const float rest = (float)(mean - centre);
  for (int64_t c = first; c < first + by->group_channels; c++) {
    work->centre[c] = centre;
    work->slope[c] = weight ? weight[c] * scale : scale;
    work->shift[c] = (bias ? bias[c] : 0) - rest * work->slope[c];
  }
  ((float *)call->arguments.out[MEAN])[place] = centre;
  ((float *)call->arguments.out[SCALE])[place] = scale;
}

static bool stream_forward(const etude_stage_call *call, etude_tile tile) {
  const grouping *by = call->stage->state;
  const sample_work work = work_of(call, &by->lines);
  for (int64_t sample = 0; sample < tile.rows; sample++) {
    const int64_t start = sample * by->lines.row_count;
    const float *x = (const float *)call->arguments.in[X] + start;
    set_origins(&work, by, x);
    sum_channels(&work, &by->lines, x, NULL);
    for (int64_t group = 0; group < by->groups; group++)
      measure_group(call, &work, group * by->group_channels, sample * by->groups + group);
    repeat_channels(work.centre, &by->lines);
    apply(&work, by->lines, (float *)call->arguments.out[Y] + start, x, NULL, false);
  }
  return true;
}

/* `sums` is the lane's partial result: each channel's sum(dy * z), then each one's sum(dy). */
static void differentiate_group(const etude_stage_call *call, const sample_work *work,
                                int64_t first, float scale, double *sums) {
  const grouping *by = call->stage->state;
  const float *weight = call->arguments.in[GRAD_WEIGHT];
  double sum_dz = 0;
  double sum_dz_z = 0;
  for (int64_t c = first; c < first + by->group_channels; c++) {
    const double sum_dy_z = work->total.products[c] * scale;
    const float gain = weight ? weight[c] : 1;
    sum_dz += gain * work->total.plain[c];
    sum_dz_z += gain * sum_dy_z;
    sums[c] += sum_dy_z;
    sums[by->lines.channels + c] += work->total.plain[c];
    work->gain[c] = gain * scale;
  }
  for (int64_t c = first; c < first + by->group_channels; c++) {
    work->slope[c] = (float)(-sum_dz_z * by->share * scale * scale);
    work->shift[c] = (float)(-sum_dz * by->share * scale);
  }
}

static bool stream_backward(const etude_stage_call *call, etude_tile tile) {
  const grouping *by = call->stage->state;
  const void *const *in = call->arguments.in;
  const sample_work work = work_of(call, &by->lines);
  double *sums = etude_lane_partial(call, tile.lane);
  if (tile.opens_lane) memset(sums, 0, call->stage->partial_bytes);
  for (int64_t sample = 0; sample < tile.rows; sample++) {
    const int64_t start = sample * by->lines.row_count;
    const float *x = (const float *)in[GRAD_X] + start;
    const float *dy = (const float *)in[GRAD_DY] + start;
    const float *mean = (const float *)in[GRAD_MEAN] + sample * by->groups;
    const float *scale = (const float *)in[GRAD_SCALE] + sample * by->groups;
    for (int64_t group = 0; group < by->groups; group++)
      for (int64_t i = 0; i < by->group_channels; i++)
        work.centre[group * by->group_channels + i] = mean[group];
    repeat_channels(work.centre, &by->lines);
    sum_channels(&work, &by->lines, x, dy);
    for (int64_t group = 0; group < by->groups; group++)
      differentiate_group(call, &work, group * by->group_channels, scale[group], sums);
    repeat_channels(work.gain, &by->lines);
    apply(&work, by->lines, (float *)call->arguments.out[DX] + start, x, dy, true);
  }
  return true;
}

static void finish_backward(const etude_stage_call *call) {
  const int64_t channels = ((const grouping *)call->stage->state)->lines.channels;
  for (int output = SUM_DY_Z; output <= SUM_DY; output++) {
    float *sums = call->arguments.out[output];
    for (int64_t c = 0; sums && c < channels; c++) {
      double total = 0;
      for (int lane = 0; lane < call->lanes; lane++)
        total += ((double *)etude_lane_partial(call, lane))[(output - SUM_DY_Z) * channels + c];
      sums[c] = (float)total;
    }
  }
}

etude_status ETUDE_ISA_NAME(plan_group_norm)(etude_cpu *cpu, etude_stage *stage) {
  const etude_task *task = stage->task;
  if (!etude_holds_floats(&task->in[0])) return ETUDE_OK;
  const etude_layout *x = &task->in[0].layout;
  const int64_t groups = task->attributes.groups;
  const feature_lines lines = lines_of(x, etude_numel(x) / x->shape[0] / x->shape[1]);
  const grouping by = {lines, groups, lines.channels / groups,
                       (double)groups / (double)lines.row_count};
  stage->nanoseconds =
      (double)x->shape[0] * (2.0 * (double)lines.row_count / LANES + 2.0 * (double)lines.width);
  stage->scratch_bytes =
      (size_t)lines.padded * (DOUBLE_LINES * sizeof(double) + FLOAT_LINES * sizeof(float));
  if (task->kernel == ETUDE_KERNEL_GROUP_NORM) {
    etude_stage_slice(stage, x->shape[0], 1U << X, ETUDE_ALL);
    stage->stream = stream_forward;
  } else {
    etude_stage_slice(stage, x->shape[0], ~(1U << GRAD_WEIGHT), 1U << DX);
    stage->partial_bytes = etude_padded_bytes(2 * lines.channels, sizeof(double));
    stage->stream = stream_backward;
    stage->finish = finish_backward;
  }
  return etude_stage_keep(cpu, stage, &by, sizeof by);
}

/* Batch normalisation, apart from its sums, which are in channel_sums.c. */
#include "cpu/vector/features.h"
#include "cpu/vector/lanes.h"
#include "cpu/vector/planners.h"

/* The lines of constants in shared memory. The mean is subtracted first, not folded into the shift,
 * as it may dwarf the spread. */
enum { MEAN, SCALE, SHIFT, SLOPE, CONSTANTS };

static float *constants(const etude_stage_call *call, int which) {
  const feature_lines *lines = call->stage->state;
  return (float *)call->shared + which * lines->padded;
}

static void repeat_constants(const etude_stage_call *call, int count) {
  for (int i = 0; i < count; i++) repeat_channels(constants(call, i), call->stage->state);
}

static etude_status begin_forward(const etude_stage_call *call) {
  const feature_lines *lines = call->stage->state;
  const float *mean = call->arguments.in[1];
  const float *variance = call->arguments.in[2];
  const float *weight = call->arguments.in[3];
  const float *bias = call->arguments.in[4];
  const double eps = call->arguments.scalars[0].real;
  for (int64_t c = 0; c < lines->channels; c++) {
    constants(call, MEAN)[c] = mean[c];
    constants(call, SCALE)[c] = (float)((weight ? weight[c] : 1) / sqrt(variance[c] + eps));
    constants(call, SHIFT)[c] = bias ? bias[c] : 0;
  }
  repeat_constants(call, SHIFT + 1);
  return ETUDE_OK;
}

static bool stream_forward(const etude_stage_call *call, etude_tile tile) {
  const feature_lines lines = *(const feature_lines *)call->stage->state;
  const float *mean = constants(call, MEAN);
  const float *scale = constants(call, SCALE);
  const float *shift = constants(call, SHIFT);
  const int64_t count = tile.rows * lines.row_count;
  for (int64_t first = 0; first < count; first += lines.width) {
    const float *x = (const float *)call->arguments.in[0] + first;
    float *y = (float *)call->arguments.out[0] + first;
    FOR_EACH_VECTOR(etude_least(lines.width, count - first), {
      const floats centred = load_lanes(x + at, lanes) - load(mean + at);
      store_lanes(y + at, multiply_add(centred, load(scale + at), load(shift + at)), lanes);
    });
  }
  return true;
}

/* dx = scale * (dy + shift + slope * (x - mean)) */
static etude_status begin_backward(const etude_stage_call *call) {
  const feature_lines *lines = call->stage->state;
  const float *mean = call->arguments.in[2];
  const float *variance = call->arguments.in[3];
  const float *weight = call->arguments.in[4];
  const float *sum_dy_z = call->arguments.in[5];
  const float *sum_dy = call->arguments.in[6];
  const double eps = call->arguments.scalars[0].real;
  const double share = (double)lines->channels / (double)(call->stage->rows * lines->row_count);
  for (int64_t c = 0; c < lines->channels; c++) {
    const double inverse = 1 / sqrt(variance[c] + eps);
    constants(call, MEAN)[c] = mean[c];
    constants(call, SCALE)[c] = (float)((weight ? weight[c] : 1) * inverse);
    constants(call, SHIFT)[c] = (float)(-sum_dy[c] * share);
    constants(call, SLOPE)[c] = (float)(-sum_dy_z[c] * share * inverse);
  }
  repeat_constants(call, CONSTANTS);
  return ETUDE_OK;
}

static bool stream_backward(const etude_stage_call *call, etude_tile tile) {
  const feature_lines lines = *(const feature_lines *)call->stage->state;
  const float *mean = constants(call, MEAN);
  const float *scale = constants(call, SCALE);
  const float *shift = constants(call, SHIFT);
  const float *slope = constants(call, SLOPE);
  const int64_t count = tile.rows * lines.row_count;
  for (int64_t first = 0; first < count; first += lines.width) {
    const float *dy = (const float *)call->arguments.in[0] + first;
    const float *x = (const float *)call->arguments.in[1] + first;
    float *dx = (float *)call->arguments.out[0] + first;
    FOR_EACH_VECTOR(etude_least(lines.width, count - first), {
      const floats centred = load_lanes(x + at, lanes) - load(mean + at);
      const floats correction = multiply_add(centred, load(slope + at), load(shift + at));
      store_lanes(dx + at, (load_lanes(dy + at, lanes) + correction) * load(scale + at), lanes);
    });
  }
  return true;
}

etude_status ETUDE_ISA_NAME(plan_batch_norm)(etude_cpu *cpu, etude_stage *stage) {
  if (!etude_holds_floats(&stage->task->in[0])) return ETUDE_OK;
  const etude_layout *x = &stage->task->in[0].layout;
  const feature_lines lines = lines_of(x, etude_numel(x) / x->shape[1]);
  const bool is_forward = stage->task->kernel == ETUDE_KERNEL_BATCH_NORM;
  etude_stage_slice(stage, x->shape[0], is_forward ? ETUDE_FIRST : ETUDE_FIRST_TWO, ETUDE_FIRST);
  stage->nanoseconds = (double)etude_numel(x) * (is_forward ? 1.0 : 1.5) / LANES;
  stage->shared_bytes = etude_padded_bytes(CONSTANTS * lines.padded, sizeof(float));
  stage->begin = is_forward ? begin_forward : begin_backward;
  stage->stream = is_forward ? stream_forward : stream_backward;
  return etude_stage_keep(cpu, stage, &lines, sizeof lines);
}

static void blend(float *running, const float *fresh, int64_t count, double momentum,
                  double correction) {
  for (int64_t c = 0; c < count; c++)
    running[c] = (float)(running[c] + momentum * (fresh[c] * correction - running[c]));
}

static etude_status run_running_moments(const etude_stage_call *call) {
  const etude_arguments *arguments = &call->arguments;
  const float *mean = arguments->in[0];
  const float *variance = arguments->in[1];
  const int64_t channels = call->stage->task->in[0].layout.shape[0];
  if (call->cpu->fault.kind) return ETUDE_OK;
  for (int64_t c = 0; c < channels; c++)
    if (!isfinite(mean[c]) || !isfinite(variance[c])) return ETUDE_OK;

  const double momentum = arguments->scalars[0].real;
  blend(arguments->out[0], mean, channels, momentum, 1);
  blend(arguments->out[1], variance, channels, momentum, arguments->scalars[1].real);
  uint64_t *count = arguments->out[2];
  if (count) ++*count;
  return ETUDE_OK;
}

etude_status ETUDE_ISA_NAME(plan_running_moments)(etude_cpu *cpu, etude_stage *stage) {
  (void)cpu;
  if (etude_holds_floats(&stage->task->in[0]) && etude_holds_floats(&stage->task->out[0]))
    stage->run = run_running_moments;
  return ETUDE_OK;
}

/* Depthwise convolution and its gradients. Vectors run along the channels, which do not mix, so all
 * three kernels are sums of element-wise products of pixels. No padding is multiplied. */
#include "cpu/vector/products/channel_blocks.h"
#include "cpu/vector/products/kernels.h"
#include "cpu/vector/products/multiply.h"
#include "cpu/vector/products/taps.h"

/* Weights, and a lane's sums for them, lie as one padded pixel for each tap, then the bias. */
typedef struct depthwise {
  conv_sizes sizes;
  bool flipped;
  tap_axis height, width;
  int64_t channels, padded, taps;
} depthwise;

/* They follow the weights in shared memory. */
static tap_span *column_spans(const etude_stage_call *call) {
  const depthwise *plan = call->stage->state;
  return (tap_span *)((float *)call->shared + (plan->taps + 1) * plan->padded);
}

static etude_status begin(const etude_stage_call *call) {
  const depthwise *plan = call->stage->state;
  const float *weights = call->arguments.in[1];
  const float *bias = call->arguments.in[2];
  float *packed = call->shared;
  memset(packed, 0, float_bytes((plan->taps + 1) * plan->padded));
  for (int64_t c = 0; c < plan->channels; c++) {
    for (int64_t tap = 0; tap < plan->taps; tap++)
      packed[tap * plan->padded + c] =
          weights[c * plan->taps + (plan->flipped ? plan->taps - 1 - tap : tap)];
    if (bias) packed[plan->taps * plan->padded + c] = bias[c];
  }
  for (int64_t w = 0; w < plan->width.target; w++)
    column_spans(call)[w] = span_of_one(&plan->width, w);
  return ETUDE_OK;
}

/** In floats, from one tap of a span to the next. */
typedef struct tap_strides {
  int64_t source, weight;
} tap_strides;

static tap_strides strides_of(const tap_axis *axis, int64_t source_floats, int64_t weight_floats) {
  return (tap_strides){axis->tap_step * axis->dilation / axis->spread * source_floats,
                       axis->tap_step * weight_floats};
}

/* `source` and `weights` are those of the first row of taps that the line uses. */
typedef struct line_work {
  float *target;
  const float *source, *weights, *bias;
  const tap_span *columns;
  int64_t pixels, tap_rows, channels, padded;
  tap_strides down, across;
} line_work;

ETUDE_INLINE void convolve_line(line_work line, block part) {
  for (int64_t w = 0; w < line.pixels; w++) {
    const tap_span columns = line.columns[w];
    floats sums[MOST_VECTORS];
    FOR_EACH_SUM(v, part) sums[v] = load(line.bias + part.first + v * LANES);
    const float *source = line.source + columns.source * line.channels + part.first;
    const float *weights = line.weights + columns.taps.first * line.padded + part.first;
    for (int64_t i = 0; i < line.tap_rows; i++) {
      for (int64_t j = 0; j < columns.taps.count; j++)
        add_products(sums, source + i * line.down.source + j * line.across.source,
                     weights + i * line.down.weight + j * line.across.weight, part);
    }
    float *target = line.target + w * line.channels + part.first;
    FOR_EACH_SUM(v, part) store_lanes(target + v * LANES, sums[v], part.lanes);
  }
}

static bool stream_convolution(const etude_stage_call *call, etude_tile tile) {
  const depthwise *plan = call->stage->state;
  const float *packed = call->shared;
  const int64_t source_line = plan->width.source * plan->channels;
  const int64_t weight_line = plan->width.taps * plan->padded;
  line_work line = {
      .bias = packed + plan->taps * plan->padded,
      .columns = column_spans(call),
      .pixels = plan->width.target,
      .channels = plan->channels,
      .padded = plan->padded,
      .down = strides_of(&plan->height, source_line, weight_line),
      .across = strides_of(&plan->width, plan->channels, plan->padded),
  };
  const etude_tile lines = etude_lines_of(call->stage, tile, plan->height.target);
  for (int64_t at = lines.first; at < lines.first + lines.rows; at++) {
    const tap_span rows = span_of_one(&plan->height, at % plan->height.target);
    const int64_t first_line = at / plan->height.target * plan->height.source + rows.source;
    line.target = (float *)call->arguments.out[0] + at * line.pixels * line.channels;
    line.source = (const float *)call->arguments.in[0] + first_line * source_line;
    line.weights = packed + rows.taps.first * weight_line;
    line.tap_rows = rows.taps.count;
    FOR_EACH_BLOCK(line.channels, convolve_line(line, part));
  }
  return true;
}

ETUDE_INLINE void add_sums(float *totals, const floats *sums, block part) {
  totals += part.first;
  FOR_EACH_SUM(v, part) store(totals + v * LANES, load(totals + v * LANES) + sums[v]);
}

/* Adds one line of dy to the sums of each tap. A line is summed by itself first, for accuracy. */
ETUDE_INLINE void sum_line(const depthwise *plan, float *totals, const float *dy,
                           const float *image, tap_span rows, block part) {
  const conv_axis across = plan->sizes.width;
  const int64_t channels = plan->channels;
  for (int64_t j = 0; j < across.taps; j++) {
    const int64_t shift = j * across.dilation - across.padding;
    const int64_t first = etude_divide_up(etude_greatest(-shift, 0), across.stride);
    const int64_t end =
        etude_least(etude_divide_up(etude_greatest(across.x - shift, 0), across.stride), across.y);
    for (int64_t i = 0; i < rows.taps.count; i++) {
      const int64_t start = (rows.source + i * plan->sizes.height.dilation) * across.x + shift;
      floats sums[MOST_VECTORS];
      FOR_EACH_SUM(v, part) sums[v] = splat(0);
      for (int64_t w = first; w < end; w++)
        add_products(sums, dy + w * channels + part.first,
                     image + (start + w * across.stride) * channels + part.first, part);
      add_sums(totals + ((rows.taps.first + i) * across.taps + j) * plan->padded, sums, part);
    }
  }
}

ETUDE_INLINE void sum_bias(const depthwise *plan, float *totals, const float *dy, block part) {
  floats sums[MOST_VECTORS];
  FOR_EACH_SUM(v, part) sums[v] = splat(0);
  for (int64_t w = 0; w < plan->sizes.width.y; w++, dy += plan->channels)
    FOR_EACH_SUM(v, part) sums[v] += load_lanes(dy + part.first + v * LANES, part.lanes);
  add_sums(totals + plan->taps * plan->padded, sums, part);
}

static bool stream_weight_grad(const etude_stage_call *call, etude_tile tile) {
  const depthwise plan = *(const depthwise *)call->stage->state;
  const conv_sizes *sizes = &plan.sizes;
  const bool is_biased = has_output(call->stage->task, 1);
  float *totals = etude_lane_partial(call, tile.lane);
  if (tile.opens_lane) memset(totals, 0, call->stage->partial_bytes);
  const int64_t image_floats = sizes->height.x * sizes->width.x * plan.channels;
  const etude_tile lines = etude_lines_of(call->stage, tile, sizes->height.y);
  for (int64_t at = lines.first; at < lines.first + lines.rows; at++) {
    const float *dy = (const float *)call->arguments.in[0] + at * sizes->width.y * plan.channels;
    const float *image = (const float *)call->arguments.in[1] + at / sizes->height.y * image_floats;
    const tap_span rows = span_of_one(&plan.height, at % sizes->height.y);
    FOR_EACH_BLOCK(plan.channels, {
      sum_line(&plan, totals, dy, image, rows, part);
      if (is_biased) sum_bias(&plan, totals, dy, part);
    });
  }
  return true;
}

static void finish_weight_grad(const etude_stage_call *call) {
  const depthwise *plan = call->stage->state;
  const float *totals = sum_lanes(call, (plan->taps + 1) * plan->padded);
  float *weights = call->arguments.out[0];
  float *bias = call->arguments.out[1];
  for (int64_t c = 0; c < plan->channels; c++) {
    for (int64_t tap = 0; tap < plan->taps; tap++)
      weights[c * plan->taps + tap] = totals[tap * plan->padded + c];
    if (bias) bias[c] = totals[plan->taps * plan->padded + c];
  }
}

etude_status ETUDE_ISA_NAME(plan_depthwise)(etude_cpu *cpu, etude_stage *stage) {
  const conv_sizes sizes = conv_sizes_of(stage->task);
  const bool flipped = stage->task->kernel == ETUDE_KERNEL_CONV_INPUT_GRAD;
  const depthwise plan = {
      .sizes = sizes,
      .flipped = flipped,
      .height = tap_axis_of(sizes.height, flipped),
      .width = tap_axis_of(sizes.width, flipped),
      .channels = sizes.groups,
      .padded = etude_padded_floats(sizes.groups),
      .taps = sizes.height.taps * sizes.width.taps,
  };
  const size_t weight_bytes = float_bytes((plan.taps + 1) * plan.padded);
  stage->nanoseconds = conv_multiplies(&sizes) / (2 * LANES);
  if (stage->task->kernel == ETUDE_KERNEL_CONV_WEIGHT_GRAD) {
    etude_stream_images_or_lines(cpu, stage, sizes.batch, plan.height.target, ETUDE_FIRST_TWO,
                                 ETUDE_NONE);
    stage->partial_bytes = weight_bytes;
    stage->stream = stream_weight_grad;
    stage->finish = finish_weight_grad;
  } else {
    etude_stream_images_or_lines(cpu, stage, sizes.batch, plan.height.target, ETUDE_FIRST,
                                 ETUDE_FIRST);
    stage->shared_bytes = weight_bytes + etude_padded_bytes(plan.width.target, sizeof(tap_span));
    stage->begin = begin;
    stage->stream = stream_convolution;
  }
  return etude_stage_keep(cpu, stage, &plan, sizeof plan);
}

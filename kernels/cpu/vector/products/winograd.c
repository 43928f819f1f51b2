/* 3x3 convolution and its two gradients in Winograd's domain. Weights, and the sums for their
 * gradient, lie there as [plane][input][output]. */
#include "cpu/vector/products/winograd.h"

#include "cpu/vector/products/kernels.h"

enum { TAPS = 9 };

/** The plane of a gradient that holds the plain sum of each patch. */
enum { SUM_PLANE = 5 };

static void widen_three(float *to, int64_t step, float first, float second, float third) {
  to[0] = first;
  to[step] = (first + second + third) * 0.5F;
  to[2 * step] = (first - second + third) * 0.5F;
  to[3 * step] = third;
}

static void narrow_four(float *to, int64_t step, const float *from, int64_t from_step) {
  const float sum = (from[from_step] + from[2 * from_step]) * 0.5F;
  to[0] = from[0] + sum;
  to[step] = (from[from_step] - from[2 * from_step]) * 0.5F;
  to[2 * step] = sum + from[3 * from_step];
}

static etude_status transform_weights(const etude_stage_call *call) {
  const winograd_plan *plan = call->stage->state;
  const int64_t plane = plan->inputs * plan->outputs;
  const int64_t tap = plan->flipped ? -plan->outputs : plan->inputs;
  for (int64_t input = 0; input < plan->inputs; input++) {
    for (int64_t output = 0; output < plan->outputs; output++) {
      const int64_t first = plan->flipped ? (input * TAPS + TAPS - 1) * plan->outputs + output
                                          : output * TAPS * plan->inputs + input;
      const float *w = (const float *)call->arguments.in[1] + first;
      float tall[4][3];
      for (int j = 0; j < 3; j++)
        widen_three((float *)tall + j, 3, w[j * tap], w[(3 + j) * tap], w[(6 + j) * tap]);
      float *to = (float *)call->shared + input * plan->outputs + output;
      for (int i = 0; i < 4; i++)
        widen_three(to + 4 * i * plane, plane, tall[i][0], tall[i][1], tall[i][2]);
    }
  }
  return ETUDE_OK;
}

static index_range patches_from(const winograd_plan *plan, int64_t first) {
  return (index_range){first, etude_least(plan->block_patches, plan->patches - first)};
}

static void convolve_block(const etude_stage_call *call, int64_t image, index_range patches) {
  const winograd_plan *plan = call->stage->state;
  const winograd_planes planes = planes_of(call);
  const float *source = (const float *)call->arguments.in[0] + image * source_floats(plan);
  ETUDE_ISA_NAME(transform_source)(plan, planes, source, patches);
  ETUDE_ISA_NAME(weigh_planes)(plan, planes, call->shared, patches.count);
  float *target = (float *)call->arguments.out[0] + image * target_floats(plan);
  const float *bias = has_input(call->stage->task, 2) ? call->arguments.in[2] : NULL;
  ETUDE_ISA_NAME(restore_target)(plan, planes, target, bias, patches);
}

static bool stream_conv(const etude_stage_call *call, etude_tile tile) {
  const winograd_plan *plan = call->stage->state;
  for (int64_t image = 0; image < tile.rows; image++)
    for (int64_t first = 0; first < plan->patches; first += plan->block_patches)
      convolve_block(call, image, patches_from(plan, first));
  return true;
}

/* The bias's sums follow the weights'. */
static int64_t weight_floats(const winograd_plan *plan) {
  return PLANES * plan->inputs * plan->outputs;
}

static void add_block(const etude_stage_call *call, float *sums, int64_t image,
                      index_range patches) {
  const winograd_plan *plan = call->stage->state;
  const winograd_planes planes = planes_of(call);
  const float *dy = (const float *)call->arguments.in[0] + image * target_floats(plan);
  const float *x = (const float *)call->arguments.in[1] + image * source_floats(plan);
  ETUDE_ISA_NAME(transform_source)(plan, planes, x, patches);
  ETUDE_ISA_NAME(transform_gradient)(plan, planes, dy, patches);
  ETUDE_ISA_NAME(correlate_planes)(plan, planes, sums, patches.count);

  if (!has_output(call->stage->task, 1)) return;
  for (int64_t channel = 0; channel < plan->outputs; channel += LANES) {
    const float *patch_sums = planes.target + SUM_PLANE * plan->target_plane + channel;
    floats sum = {0};
    for (int64_t i = 0; i < patches.count; i++) sum += load(patch_sums + i * plan->outputs);
    float *total = sums + weight_floats(plan) + channel;
    store(total, load(total) + sum);
  }
}

static bool stream_weight_grad(const etude_stage_call *call, etude_tile tile) {
  const winograd_plan *plan = call->stage->state;
  float *sums = etude_lane_partial(call, tile.lane);
  if (tile.opens_lane) memset(sums, 0, call->stage->partial_bytes);
  for (int64_t image = 0; image < tile.rows; image++)
    for (int64_t first = 0; first < plan->patches; first += plan->block_patches)
      add_block(call, sums, image, patches_from(plan, first));
  return true;
}

static void finish_weight_grad(const etude_stage_call *call) {
  const winograd_plan *plan = call->stage->state;
  const float *sums = sum_lanes(call, weight_floats(plan) + plan->outputs);
  const int64_t plane = plan->inputs * plan->outputs;
  for (int64_t input = 0; input < plan->inputs; input++) {
    for (int64_t output = 0; output < plan->outputs; output++) {
      const float *from = sums + input * plan->outputs + output;
      float wide[3][4];
      for (int j = 0; j < 4; j++) narrow_four((float *)wide + j, 4, from + j * plane, 4 * plane);
      float *dw = (float *)call->arguments.out[0] + output * TAPS * plan->inputs + input;
      for (int i = 0; i < 3; i++) narrow_four(dw + 3 * i * plan->inputs, plan->inputs, wide[i], 1);
    }
  }
  if (has_output(call->stage->task, 1))
    memcpy(call->arguments.out[1], sums + weight_floats(plan),
           (size_t)plan->outputs * sizeof(float));
}

etude_status ETUDE_ISA_NAME(plan_winograd)(etude_cpu *cpu, etude_stage *stage) {
  ETUDE_TRY(ETUDE_ISA_NAME(plan_winograd_patches)(cpu, stage));
  const winograd_plan *plan = stage->state;
  stage->sliced_in[0] = true;
  if (stage->task->kernel == ETUDE_KERNEL_CONV_WEIGHT_GRAD) {
    stage->partial_bytes = float_bytes(weight_floats(plan) + plan->outputs);
    stage->stream = stream_weight_grad;
    stage->finish = finish_weight_grad;
    stage->sliced_in[1] = true;
  } else {
    stage->shared_bytes = float_bytes(weight_floats(plan));
    stage->begin = transform_weights;
    stage->stream = stream_conv;
    stage->sliced_out[0] = true;
  }
  return ETUDE_OK;
}

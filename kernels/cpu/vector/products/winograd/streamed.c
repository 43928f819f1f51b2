/* Winograd's convolution for weights that stay in cache. A thread takes a few patches at a time in,
 * through the planes' products, and out again. */
#include "cpu/vector/products/bias_grad.h"
#include "cpu/vector/products/kernels.h"
#include "cpu/vector/products/pack.h"
#include "cpu/vector/products/winograd/planes.h"

/* Few patches keep the planes near. Sums want more, to repay loading their totals. */
enum { WEIGHED_PATCHES = 3 * TILE_ROWS, SUMMED_PATCHES = 32 };

typedef struct streamed_winograd {
  winograd_shape shape;
  int64_t block_patches;
  int64_t source_stride, target_stride, weight_stride; /* of the planes */
} streamed_winograd;

static int64_t weight_floats(const streamed_winograd *plan) {
  return PLANES * plan->weight_stride;
}

/* Shared memory holds zeros, the weights' planes, and room to transpose those. */
static float *shared_weights(const etude_stage_call *call) {
  const streamed_winograd *plan = call->stage->state;
  return (float *)call->shared + zero_floats(&plan->shape);
}

static etude_status clear_zeros(const etude_stage_call *call) {
  const streamed_winograd *plan = call->stage->state;
  memset(call->shared, 0, sizeof(float) * (size_t)zero_floats(&plan->shape));
  return ETUDE_OK;
}

static etude_status prepare_weights(const etude_stage_call *call) {
  const streamed_winograd *plan = call->stage->state;
  const winograd_shape *shape = &plan->shape;
  float *weights = shared_weights(call);
  const winograd_planes by_filter = {shape->flipped ? weights : weights + weight_floats(plan),
                                     plan->weight_stride};
  const index_range filters = {0, shape->flipped ? shape->inputs : shape->outputs};
  ETUDE_ISA_NAME(transform_weights)(shape, by_filter, call->arguments.in[1], filters);
  for (int64_t at = 0; !shape->flipped && at < weight_floats(plan); at += plan->weight_stride) {
    const strided_matrix plane = {by_filter.first + at, shape->inputs, shape->outputs, 1,
                                  shape->inputs};
    ETUDE_ISA_NAME(copy_matrix)(weights + at, shape->outputs, &plane);
  }
  return clear_zeros(call);
}

static index_range patches_of(const etude_stage_call *call, etude_tile tile) {
  const winograd_shape *shape = &((const streamed_winograd *)call->stage->state)->shape;
  const etude_tile lines = etude_lines_of(call->stage, tile, shape->height.patches);
  return (index_range){lines.first * shape->width.patches, lines.rows * shape->width.patches};
}

static plane_operands planes_of(const etude_stage_call *call, float *weights, int64_t patches) {
  const streamed_winograd *plan = call->stage->state;
  float *source = (float *)call->scratch;
  return (plane_operands){
      .source = {source, plan->source_stride},
      .target = {source + PLANES * plan->source_stride, plan->target_stride},
      .weights = {weights, plan->weight_stride},
      .patches = patches,
  };
}

static bool stream_conv(const etude_stage_call *call, etude_tile tile) {
  const streamed_winograd *plan = call->stage->state;
  const winograd_shape *shape = &plan->shape;
  const etude_arguments *arguments = &call->arguments;
  const float *bias = has_input(call->stage->task, 2) ? arguments->in[2] : NULL;
  const index_range all = patches_of(call, tile);
  for (int64_t done = 0; done < all.count; done += plan->block_patches) {
    const index_range block = {all.first + done,
                               etude_least(plan->block_patches, all.count - done)};
    const plane_operands planes = planes_of(call, shared_weights(call), block.count);
    ETUDE_ISA_NAME(transform_source)(shape, planes.source, arguments->in[0], block, call->shared);
    ETUDE_ISA_NAME(weigh_planes)(shape, &planes);
    ETUDE_ISA_NAME(restore_target)(shape, arguments->out[0], planes.target, block, bias);
  }
  return true;
}

/* A line of patches at a time, so that tiles change no bit. */
static void add_to_bias(const etude_stage_call *call, etude_tile tile, float *sums) {
  const streamed_winograd *plan = call->stage->state;
  const winograd_axis height = plan->shape.height;
  const int64_t width = plan->shape.width.target;
  const int64_t channels = plan->shape.outputs;
  const etude_tile lines = etude_lines_of(call->stage, tile, height.patches);
  for (int64_t at = lines.first; at < lines.first + lines.rows; at++) {
    const int64_t top = at % height.patches * PATCH_SIDE;
    const int64_t first = (at / height.patches * height.target + top) * width;
    const int64_t pixels = etude_least(PATCH_SIDE, height.target - top) * width;
    const float *dy = (const float *)call->arguments.in[0] + first * channels;
    ETUDE_ISA_NAME(add_pixels)(sums, dy, pixels, channels, channels);
  }
}

/* A lane's partial result is the weights' planes, then the bias's sums. */
static bool stream_weight_grad(const etude_stage_call *call, etude_tile tile) {
  const streamed_winograd *plan = call->stage->state;
  const winograd_shape *shape = &plan->shape;
  const void *const *in = call->arguments.in;
  float *sums = etude_lane_partial(call, tile.lane);
  if (tile.opens_lane) memset(sums, 0, call->stage->partial_bytes);
  const index_range all = patches_of(call, tile);
  for (int64_t done = 0; done < all.count; done += plan->block_patches) {
    const index_range block = {all.first + done,
                               etude_least(plan->block_patches, all.count - done)};
    const plane_operands planes = planes_of(call, sums, block.count);
    ETUDE_ISA_NAME(transform_gradient)(shape, planes.target, in[0], block, call->shared);
    ETUDE_ISA_NAME(transform_source)(shape, planes.source, in[1], block, call->shared);
    ETUDE_ISA_NAME(correlate_planes)(shape, &planes);
  }
  if (has_output(call->stage->task, 1)) add_to_bias(call, tile, sums + weight_floats(plan));
  return true;
}

static void finish_weight_grad(const etude_stage_call *call) {
  const streamed_winograd *plan = call->stage->state;
  const index_range filters = {0, plan->shape.outputs};
  const winograd_planes sums = {sum_lanes(call, weight_floats(plan) + filters.count),
                                plan->weight_stride};
  ETUDE_ISA_NAME(restore_weights)(&plan->shape, call->arguments.out[0], sums, filters);
  if (has_output(call->stage->task, 1))
    memcpy(call->arguments.out[1], sums.first + weight_floats(plan),
           sizeof(float) * (size_t)filters.count);
}

etude_status ETUDE_ISA_NAME(plan_streamed_winograd)(etude_cpu *cpu, etude_stage *stage) {
  const conv_sizes sizes = conv_sizes_of(stage->task);
  const winograd_shape shape = ETUDE_ISA_NAME(winograd_shape_of)(stage->task);
  const bool sums = stage->task->kernel == ETUDE_KERNEL_CONV_WEIGHT_GRAD;
  const int64_t block = sums ? SUMMED_PATCHES : WEIGHED_PATCHES;
  stage->nanoseconds = conv_multiplies(&sizes) / (2 * MULTIPLIES_PER_NANOSECOND);
  const streamed_winograd plan = {
      .shape = shape,
      .block_patches = block,
      .source_stride = plane_stride(block, shape.inputs),
      .target_stride = plane_stride(block, shape.outputs),
      .weight_stride = shape.inputs * shape.outputs + ETUDE_CACHE_LINE / (int64_t)sizeof(float),
  };
  etude_stream_images_or_lines(cpu, stage, shape.batch, shape.height.patches,
                               sums ? ETUDE_FIRST_TWO : ETUDE_FIRST,
                               sums ? ETUDE_NONE : ETUDE_FIRST);

  stage->scratch_bytes = float_bytes(PLANES * (plan.source_stride + plan.target_stride));
  stage->shared_bytes = float_bytes(zero_floats(&shape) + (sums ? 0 : 2 * weight_floats(&plan)));
  stage->partial_bytes = sums ? float_bytes(weight_floats(&plan) + shape.outputs) : 0;
  stage->begin = sums ? clear_zeros : prepare_weights;
  stage->stream = sums ? stream_weight_grad : stream_conv;
  stage->finish = sums ? finish_weight_grad : NULL;
  return etude_stage_keep(cpu, stage, &plan, sizeof plan);
}

/* Which kernel does a matmul or convolution. The choice rests on shapes and the instruction set
 * alone, never on timing, so that it is the same in every run. */
#include "cpu/onednn/onednn.h"
#include "cpu/vector/planners.h"
#include "cpu/vector/products/kernels.h"
#include "cpu/vector/products/multiply.h"
#include "cpu/vector/products/winograd/transforms.h"

enum {
  /** Below this many multiplications in a call, oneDNN's fixed cost outweighs any gain. */
  LIBRARY_MULTIPLIES = 1 << 18,
  LARGE_SIDE = 512,
  /** oneDNN divides a convolution among our threads by images alone. */
  LIBRARY_BATCH = 8,
  /** A blocked product copies both operands, which a smaller side does not repay. */
  BLOCKED_ROWS = 24,
  BLOCKED_COLUMNS = 48,
  /** With smaller weights, streaming gains more than blocks do. */
  BLOCKED_WEIGHT_BYTES = 128 * 1024,
  DOT_PRODUCT_ROWS = 8,
  WINOGRAD_CHANNELS = 16,
  /** Fewer patches do not repay transforming the weights. */
  WINOGRAD_PATCHES = 24,
};

static bool has_large_weights(const matmul_sizes *sizes) {
  return float_bytes(sizes->depth * sizes->columns) > BLOCKED_WEIGHT_BYTES;
}

static bool suits_dot_products(const matmul_sizes *sizes) {
  return has_large_weights(sizes) && sizes->batch == 1 && sizes->rows <= DOT_PRODUCT_ROWS &&
         sizes->a_depth == 1 && sizes->b_depth == 1;
}

static bool library_wins_matmul(const etude_task *task) {
  const matmul_sizes sizes = matmul_sizes_of(task);
  if (matmul_multiplies(&sizes) / (double)sizes.batch < LIBRARY_MULTIPLIES) return false;
  if (task->out[0].layout.dtype == ETUDE_BFLOAT16) return true;
  if (suits_dot_products(&sizes)) return false;
  /* With 16 lanes it runs near the peak. With fewer, our blocked product is faster. */
  if (LANES != 16 && sizes.rows >= BLOCKED_ROWS) return false;
  /* oneDNN packs its operands only for a large y, and a transposed a is slow without that. */
  const bool large_y = sizes.rows * sizes.columns >= LARGE_SIDE * (sizes.rows + sizes.columns);
  if (sizes.a_depth != 1 && !large_y) return false;
  const int large_sides =
      (sizes.rows >= LARGE_SIDE) + (sizes.columns >= LARGE_SIDE) + (sizes.depth >= LARGE_SIDE);
  return large_sides >= 2;
}

static etude_stage_planner *matmul_planner(const etude_task *task) {
  const matmul_sizes sizes = matmul_sizes_of(task);
  if (suits_dot_products(&sizes)) return ETUDE_ISA_NAME(plan_dot_products);
  if (has_large_weights(&sizes) && sizes.rows >= BLOCKED_ROWS && sizes.columns >= BLOCKED_COLUMNS)
    return ETUDE_ISA_NAME(plan_blocked_matmul);
  return ETUDE_ISA_NAME(plan_tiled_matmul);
}

static bool is_depthwise(const conv_sizes *sizes) {
  return sizes->groups > 1 && sizes->groups == sizes->x_channels &&
         sizes->groups == sizes->y_channels;
}

static bool library_wins_conv(const etude_task *task) {
  const conv_sizes sizes = conv_sizes_of(task);
  if (is_depthwise(&sizes)) return false;
  /* Our direct kernel's vectors run along the channels of one group, and these groups have one. */
  if (sizes.groups > 1 && sizes.groups == sizes.x_channels) return true;
  if (conv_multiplies(&sizes) / (double)sizes.batch < LIBRARY_MULTIPLIES) return false;
  if (task->out[0].layout.dtype == ETUDE_BFLOAT16) return true;
  if (sizes.batch < LIBRARY_BATCH) return false;
  const bool narrow_groups = sizes.groups > 1 && sizes.y_channels / sizes.groups <= LANES;
  return narrow_groups && task->kernel == ETUDE_KERNEL_CONV_WEIGHT_GRAD;
}

static bool suits_winograd(conv_axis axis) {
  return axis.taps == 3 && axis.stride == 1 && axis.dilation == 1 && axis.y >= PATCH_SIDE &&
         axis.x >= PATCH_SIDE;
}

static bool winograd_wins(const etude_task *task, const conv_sizes *sizes) {
  if (sizes->groups > 1 || !suits_winograd(sizes->height) || !suits_winograd(sizes->width))
    return false;
  if (sizes->x_channels % WINOGRAD_CHANNELS || sizes->y_channels % WINOGRAD_CHANNELS) return false;
  const winograd_shape shape = ETUDE_ISA_NAME(winograd_shape_of)(task);
  return shape.batch * patches_an_image(&shape) >= WINOGRAD_PATCHES;
}

/** Roughly the share of the products along an axis that read x and not its padding. */
static double unpadded_share(conv_axis axis) {
  return 1 - (double)axis.padding * 2 / 3 / (double)(axis.y * axis.stride);
}

static bool blocked_wins(const etude_task *task, const conv_sizes *sizes) {
  if (sizes->groups > 1 || float_bytes(conv_weights(sizes)) <= BLOCKED_WEIGHT_BYTES) return false;
  /* The direct kernels multiply no padding. */
  if (unpadded_share(sizes->height) * unpadded_share(sizes->width) < 0.8) return false;
  const int64_t pixels = sizes->batch * sizes->height.y * sizes->width.y;
  if (task->kernel == ETUDE_KERNEL_CONV_WEIGHT_GRAD) return sizes->y_channels >= BLOCKED_ROWS;
  const bool forward = task->kernel == ETUDE_KERNEL_CONV;
  const int64_t columns = forward ? sizes->y_channels : sizes->x_channels;
  return pixels >= BLOCKED_ROWS && columns >= BLOCKED_COLUMNS;
}

static etude_stage_planner *conv_planner(const etude_task *task) {
  const conv_sizes sizes = conv_sizes_of(task);
  if (is_depthwise(&sizes)) return ETUDE_ISA_NAME(plan_depthwise);
  if (winograd_wins(task, &sizes)) {
    const size_t weight_bytes = float_bytes(PLANES * sizes.x_channels * sizes.y_channels);
    return weight_bytes <= CACHED_WEIGHT_BYTES ? ETUDE_ISA_NAME(plan_streamed_winograd)
                                               : ETUDE_ISA_NAME(plan_phased_winograd);
  }
  if (blocked_wins(task, &sizes)) return ETUDE_ISA_NAME(plan_blocked_conv);
  if (task->kernel == ETUDE_KERNEL_CONV_WEIGHT_GRAD) return ETUDE_ISA_NAME(plan_direct_weight_grad);
  return ETUDE_ISA_NAME(plan_direct_conv);
}

etude_status ETUDE_ISA_NAME(plan_product)(etude_cpu *cpu, etude_stage *stage) {
  const etude_task *task = stage->task;
  const etude_dtype dtype = task->out[0].layout.dtype;
  /* These are left to the reference. */
  if (dtype == ETUDE_FLOAT64) return ETUDE_OK;
  if (etude_numel(&task->in[0].layout) == 0 || etude_numel(&task->in[1].layout) == 0)
    return ETUDE_OK;

  const bool matmul = task->kernel == ETUDE_KERNEL_MATMUL;
  if (dtype != ETUDE_FLOAT16 && (matmul ? library_wins_matmul(task) : library_wins_conv(task))) {
    ETUDE_TRY(matmul ? etude_onednn_plan_matmul(cpu, stage) : etude_onednn_plan_conv(cpu, stage));
    if (stage->run) return ETUDE_OK;
  }
  if (dtype != ETUDE_FLOAT32) return ETUDE_OK; /* planned again, widened */
  return (matmul ? matmul_planner(task) : conv_planner(task))(cpu, stage);
}

/* A convolution without groups, and its two gradients, as blocked products of its windows. */
#include "cpu/vector/products/bias_grad.h"
#include "cpu/vector/products/blocked/product.h"
#include "cpu/vector/products/kernels.h"

typedef struct blocked_conv {
  conv_sizes sizes;
  product_finder *find;
  product_grid grid;
} blocked_conv;

static int64_t pixels_of_y(const conv_sizes *sizes) {
  return sizes->batch * sizes->height.y * sizes->width.y;
}

static int64_t window_floats(const conv_sizes *sizes) {
  return sizes->height.taps * sizes->width.taps * sizes->x_channels;
}

static block_operand images_of(const void *first, int64_t channels, window_axis height,
                               window_axis width) {
  width.step = channels;
  height.step = width.pixels * channels;
  return (block_operand){first, .windows = {channels, height.pixels * height.step, height, width}};
}

static window_axis forward_axis(conv_axis axis) {
  return (window_axis){axis.y, axis.taps, -axis.padding, axis.stride, axis.dilation, axis.x, 0};
}

static block_operand windows_of_x(const conv_sizes *sizes, const void *x) {
  if (is_pointwise(sizes)) return plain_operand(x, sizes->x_channels, 1);
  return images_of(x, sizes->x_channels, forward_axis(sizes->height), forward_axis(sizes->width));
}

static blocked_product forward(const etude_stage_call *call, const void *context, int64_t index) {
  (void)index;
  const conv_sizes *sizes = context;
  return (blocked_product){
      .shape = {pixels_of_y(sizes), sizes->y_channels, window_floats(sizes)},
      .y = plain_operand(call->arguments.out[0], sizes->y_channels, 1),
      .a = windows_of_x(sizes, call->arguments.in[0]),
      .b = plain_operand(call->arguments.in[1], 1, window_floats(sizes)),
      .bias = has_input(call->stage->task, 2) ? call->arguments.in[2] : NULL,
  };
}

static blocked_product weight_grad(const etude_stage_call *call, const void *context,
                                   int64_t index) {
  (void)index;
  const conv_sizes *sizes = context;
  return (blocked_product){
      .shape = {sizes->y_channels, window_floats(sizes), pixels_of_y(sizes)},
      .y = plain_operand(call->arguments.out[0], window_floats(sizes), 1),
      .a = plain_operand(call->arguments.in[0], 1, sizes->y_channels),
      .b = windows_of_x(sizes, call->arguments.in[1]),
  };
}

/** Pixels of x that lie a stride apart are reached by the same taps. They are a phase. */
typedef struct phase_axis {
  window_axis x, dy;
  int64_t first_tap, tap_step;
} phase_axis;

static int64_t phases_of(conv_axis axis) {
  return etude_least(axis.stride, axis.x);
}

static phase_axis phase_of(conv_axis axis, int64_t phase) {
  int64_t step = 1;
  while (step * axis.dilation % axis.stride) step++;
  int64_t first = 0;
  while (first < axis.taps && (phase + axis.padding - first * axis.dilation) % axis.stride) first++;
  const int64_t positions = etude_divide_up(axis.x - phase, axis.stride);
  return (phase_axis){
      .x = {positions, 1, phase, axis.stride, 1, axis.x, 0},
      .dy = {.positions = positions,
             .taps = etude_divide_up(axis.taps - first, step),
             .start = (phase + axis.padding - first * axis.dilation) / axis.stride,
             .stride = 1,
             .dilation = -step * axis.dilation / axis.stride,
             .pixels = axis.y},
      .first_tap = first < axis.taps ? first : 0,
      .tap_step = step,
  };
}

/** A row for each of the phase's taps and each channel of y. Rows of taps stand for images. */
static block_operand weights_of_phase(const conv_sizes *sizes, const float *weights,
                                      const phase_axis *down, const phase_axis *across) {
  const int64_t tap = sizes->x_channels;
  const int64_t tap_row = sizes->width.taps * tap;
  const int64_t taps = across->dy.taps;
  const int64_t outputs = sizes->y_channels;
  const image_windows windows = {
      .channels = sizes->x_channels,
      .image_step = down->tap_step * tap_row,
      .height = {taps, 1, 0, 1, 1, taps, across->tap_step * tap},
      .width = {outputs, 1, 0, 1, 1, outputs, window_floats(sizes)},
  };
  return (block_operand){weights + down->first_tap * tap_row + across->first_tap * tap,
                         .windows = windows};
}

static blocked_product input_grad(const etude_stage_call *call, const void *context,
                                  int64_t index) {
  const conv_sizes *sizes = context;
  const etude_arguments *arguments = &call->arguments;
  const phase_axis down = phase_of(sizes->height, index / phases_of(sizes->width));
  const phase_axis across = phase_of(sizes->width, index % phases_of(sizes->width));
  blocked_product product = {
      .shape = {sizes->batch * down.x.positions * across.x.positions, sizes->x_channels,
                down.dy.taps * across.dy.taps * sizes->y_channels},
      .y = images_of(arguments->out[0], sizes->x_channels, down.x, across.x),
      .a = images_of(arguments->in[0], sizes->y_channels, down.dy, across.dy),
      .b = weights_of_phase(sizes, arguments->in[1], &down, &across),
  };
  if (is_pointwise(sizes)) {
    product.y = plain_operand(arguments->out[0], sizes->x_channels, 1);
    product.a = plain_operand(arguments->in[0], sizes->y_channels, 1);
    product.b = plain_operand(arguments->in[1], sizes->x_channels, 1);
  }
  return product;
}

static etude_status run(const etude_stage_call *call) {
  const blocked_conv *plan = call->stage->state;
  ETUDE_ISA_NAME(run_products)(call, plan->grid, plan->find, &plan->sizes);
  if (has_output(call->stage->task, 1)) ETUDE_ISA_NAME(run_bias_grad)(call);
  return ETUDE_OK;
}

static product_grid plan_input_grad(const etude_cpu *cpu, etude_stage *stage,
                                    const conv_sizes *sizes) {
  const int64_t phases = phases_of(sizes->height) * phases_of(sizes->width);
  const int64_t pixels = sizes->batch * sizes->height.x * sizes->width.x;
  const int64_t taps = sizes->height.taps * sizes->width.taps;
  const product_shape shape = {etude_divide_up(pixels, phases), sizes->x_channels,
                               etude_divide_up(taps, phases) * sizes->y_channels};
  if (is_pointwise(sizes)) return ETUDE_ISA_NAME(plan_one_product)(cpu, stage, shape);
  /* Phases differ in their taps, so each is cut as if it were alone. */
  return (product_grid){phases, ETUDE_ISA_NAME(plan_products)(cpu, stage, 1, shape).pieces};
}

etude_status ETUDE_ISA_NAME(plan_blocked_conv)(etude_cpu *cpu, etude_stage *stage) {
  const conv_sizes sizes = conv_sizes_of(stage->task);
  blocked_conv plan = {.sizes = sizes};
  stage->nanoseconds = conv_multiplies(&sizes) / MULTIPLIES_PER_NANOSECOND;
  stage->run = run;
  if (stage->task->kernel == ETUDE_KERNEL_CONV_INPUT_GRAD) {
    plan.find = input_grad;
    plan.grid = plan_input_grad(cpu, stage, &sizes);
  } else {
    plan.find = stage->task->kernel == ETUDE_KERNEL_CONV ? forward : weight_grad;
    const product_shape shape = plan.find(&(etude_stage_call){.stage = stage}, &sizes, 0).shape;
    plan.grid = ETUDE_ISA_NAME(plan_one_product)(cpu, stage, shape);
  }
  return etude_stage_keep(cpu, stage, &plan, sizeof plan);
}

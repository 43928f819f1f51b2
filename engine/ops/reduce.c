/* Sums, means, extremes and their positions. */
#include "ops/rules.h"

static int64_t count_reduced(const etude_layout *layout, unsigned axes) {
  int64_t count = 1;
  for (int axis = 0; axis < layout->rank; axis++)
    if (axes & 1U << axis) count *= layout->shape[axis];
  return count;
}

/* The call's first scalar holds the axes. */
static void sum_gradient(etude_context *ctx, const etude_origin *node, etude_tensor *dy,
                         etude_tensor **din) {
  const etude_layout *layout = &node->edges[0].layout;
  if (node->attributes.variant == ETUDE_REDUCE_MEAN) {
    const int64_t count = count_reduced(layout, (unsigned)node->scalars[0].bits);
    dy = etude_div(ctx, dy, etude_integer(ctx, count));
  }
  din[0] = etude_expand(ctx, dy, layout->rank, layout->shape);
}

/* Elements that tie share the gradient equally. */
static void extreme_gradient(etude_context *ctx, const etude_origin *node, etude_tensor *dy,
                             etude_tensor **din) {
  etude_tensor *equal = etude_map(ctx, ETUDE_MAP_EQ, node->in[0].value, node->out[0].value, NULL);
  etude_tensor *winners = etude_cast(ctx, equal, etude_statistic_type(dy->layout.dtype));
  etude_tensor *ties = etude_sum_to(ctx, winners, &dy->layout);
  din[0] = etude_mul(ctx, winners, etude_div(ctx, dy, ties));
}

enum { INPUT_AND_OUTPUT = ETUDE_INPUT(0) | ETUDE_OUTPUT(0) };

static const etude_op reduce_ops[] = {
    [ETUDE_REDUCE_SUM] = {.name = "sum", .kernel = ETUDE_KERNEL_REDUCE, .gradient = sum_gradient},
    [ETUDE_REDUCE_MEAN] = {.name = "mean", .kernel = ETUDE_KERNEL_REDUCE, .gradient = sum_gradient},
    [ETUDE_REDUCE_MAX] = {.name = "max",
                          .kernel = ETUDE_KERNEL_REDUCE,
                          .gradient = extreme_gradient,
                          .needs = {INPUT_AND_OUTPUT}},
    [ETUDE_REDUCE_MIN] = {.name = "min",
                          .kernel = ETUDE_KERNEL_REDUCE,
                          .gradient = extreme_gradient,
                          .needs = {INPUT_AND_OUTPUT}},
};

static const etude_op arg_reduce_op = {.name = "argmax or argmin",
                                       .kernel = ETUDE_KERNEL_ARG_REDUCE};

static etude_layout reduced_shape(const etude_layout *layout, unsigned axes) {
  etude_layout reduced = *layout;
  for (int axis = 0; axis < layout->rank; axis++)
    if (axes & 1U << axis) reduced.shape[axis] = 1;
  return reduced;
}

static bool require_elements(etude_context *ctx, const char *op, const etude_tensor *x,
                             unsigned axes) {
  if (count_reduced(&x->layout, axes) == 0)
    etude_reject(ctx, "%s: %s has no elements to choose from", op, ETUDE_TYPE_OF(x));
  return !etude_failed(ctx);
}

etude_tensor *etude_reduce(etude_context *ctx, etude_reduction reduction, etude_tensor *x,
                           unsigned axes, bool keep_axes) {
  const etude_op *op = &reduce_ops[reduction];
  if (reduction == ETUDE_REDUCE_MAX || reduction == ETUDE_REDUCE_MIN)
    require_elements(ctx, op->name, x, axes);
  else if (!etude_dtype_is_float(x->layout.dtype))
    x = etude_cast(ctx, x, reduction == ETUDE_REDUCE_SUM ? ETUDE_INT64 : ETUDE_FLOAT32);

  const etude_layout shape = reduced_shape(&x->layout, axes);
  const etude_call call = {
      .op = op,
      .attributes.variant = (int32_t)reduction,
      .in = {x},
      .out = {etude_new(ctx, etude_dense_like(&x->layout, shape.dtype, shape.shape))},
      .scalars = {{.bits = axes}},
  };
  etude_tensor *y = etude_record(ctx, &call);
  return keep_axes ? y : etude_squeeze(ctx, y, axes);
}

etude_tensor *etude_variance(etude_context *ctx, etude_tensor *x, unsigned axes, bool keep_axes,
                             int64_t correction) {
  const int64_t count = count_reduced(&x->layout, axes);

  /* The squares of a 16-bit type, and their sum, soon overflow it. */
  const etude_dtype dtype = etude_dtype_is_float(x->layout.dtype) ? x->layout.dtype : ETUDE_FLOAT32;
  x = etude_cast(ctx, x, etude_statistic_type(dtype));
  etude_tensor *centred = etude_sub(ctx, x, etude_reduce(ctx, ETUDE_REDUCE_MEAN, x, axes, true));
  etude_tensor *squares = etude_mul(ctx, centred, centred);
  etude_tensor *total = etude_reduce(ctx, ETUDE_REDUCE_SUM, squares, axes, keep_axes);
  etude_tensor *freedom = etude_integer(ctx, count > correction ? count - correction : 0);
  return etude_cast(ctx, etude_div(ctx, total, freedom), dtype);
}

etude_tensor *etude_arg_reduce(etude_context *ctx, etude_reduction reduction, etude_tensor *x,
                               int axis, bool keep_axis) {
  require_elements(ctx, reduction == ETUDE_REDUCE_MAX ? "argmax" : "argmin", x, 1U << axis);
  const etude_layout shape = reduced_shape(&x->layout, 1U << axis);
  const etude_call call = {
      .op = &arg_reduce_op,
      .attributes = {.variant = (int32_t)reduction, .axis = axis},
      .in = {x},
      .out = {etude_new(ctx, etude_row_major(ETUDE_INT64, shape.rank, shape.shape))},
  };
  etude_tensor *y = etude_record(ctx, &call);
  return keep_axis ? y : etude_squeeze(ctx, y, 1U << axis);
}

etude_tensor *etude_sum_to(etude_context *ctx, etude_tensor *x, const etude_layout *layout) {
  if (etude_failed(ctx) || etude_same_shape(&x->layout, layout)) return x;
  const int added = x->layout.rank - layout->rank;
  unsigned axes = 0;
  for (int axis = 0; axis < x->layout.rank; axis++) {
    const int64_t wanted = axis < added ? 1 : layout->shape[axis - added];
    if (x->layout.shape[axis] != wanted) axes |= 1U << axis;
  }
  if (axes) x = etude_reduce(ctx, ETUDE_REDUCE_SUM, x, axes, true);
  return added ? etude_squeeze(ctx, x, (1U << added) - 1) : x;
}

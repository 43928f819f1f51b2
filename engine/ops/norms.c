/* Layer, RMS and group norm, whose statistics come from each sample alone. The first two take
 * rows of a matrix, which channels-last is row-major. */
#include "ops/rules.h"

enum { X, WEIGHT, BIAS };
enum { Y, MEAN, SCALE };

static const etude_op layer_grad_op = {
    .name = "layer_norm's gradient",
    .kernel = ETUDE_KERNEL_LAYER_NORM_GRAD,
};

static const etude_op group_grad_op = {
    .name = "group_norm's gradient",
    .kernel = ETUDE_KERNEL_GROUP_NORM_GRAD,
};

static void gradient(etude_context *ctx, const etude_origin *node, etude_tensor *dy,
                     etude_tensor **din) {
  etude_tensor *x = node->in[X].value;
  const etude_layout sums =
      etude_row_major(etude_statistic_type(x->layout.dtype), 1, &x->layout.shape[1]);
  for (int input = WEIGHT; input < node->edge_count; input++)
    if (node->edges[input].wanted) din[input] = etude_new(ctx, sums);

  const bool by_groups = node->op->kernel == ETUDE_KERNEL_GROUP_NORM;
  din[X] = etude_record(
      ctx, &(etude_call){
               .op = by_groups ? &group_grad_op : &layer_grad_op,
               .attributes = node->attributes,
               .in = {etude_as_channels_last(ctx, dy), x, node->in[WEIGHT].value,
                      node->out[MEAN].value, node->out[SCALE].value},
               .out = {etude_new_channels_last(ctx, &x->layout), din[WEIGHT], din[BIAS]},
           });
}

enum { FOR_SUMS = ETUDE_INPUT(X) | ETUDE_OUTPUT(MEAN) | ETUDE_OUTPUT(SCALE) };

static const etude_op layer_op = {
    .name = "layer_norm",
    .kernel = ETUDE_KERNEL_LAYER_NORM,
    .gradient = gradient,
    .needs = {[X] = FOR_SUMS | ETUDE_INPUT(WEIGHT), [WEIGHT] = FOR_SUMS, [BIAS] = FOR_SUMS},
};

static const etude_op group_op = {
    .name = "group_norm",
    .kernel = ETUDE_KERNEL_GROUP_NORM,
    .gradient = gradient,
    .needs = {[X] = FOR_SUMS | ETUDE_INPUT(WEIGHT), [WEIGHT] = FOR_SUMS, [BIAS] = FOR_SUMS},
};

/* Under mixed precision a norm answers in float32, as PyTorch's does on a GPU. */
static etude_tensor *widened(etude_context *ctx, etude_tensor *x) {
  if (ctx->precision == ETUDE_FLOAT32) return x;
  return etude_cast(ctx, x, etude_statistic_type(x->layout.dtype));
}

/* `noun` is what lies along the axis that the weight and the bias are for. */
static bool check_affine(etude_context *ctx, const char *op, const etude_call *call, int axis,
                         const char *noun) {
  const etude_tensor *x = call->in[X];
  const etude_tensor *weight = call->in[WEIGHT];
  const int64_t length = x->layout.shape[axis];
  if (weight && weight->layout.rank == 1 && weight->layout.shape[0] != length)
    etude_reject(ctx, "%s takes %" PRId64 " %s, but its input is %s", op, weight->layout.shape[0],
                 noun, ETUDE_TYPE_OF(x));
  if (!(call->scalars[0].real >= 0)) etude_reject(ctx, "%s: eps must be at least 0", op);
  return etude_require_float(ctx, op, x) &&
         etude_require_vector(ctx, op, "weight", weight, length) &&
         etude_require_vector(ctx, op, "bias", call->in[BIAS], length);
}

/* The call's x has its final layout. Its mean and scale have a row for each sample. */
static etude_tensor *record(etude_context *ctx, etude_call *call, int statistics_rank) {
  const etude_tensor *x = call->in[X];
  const etude_dtype dtype = x->layout.dtype;
  const int64_t shape[] = {x->layout.shape[0], call->attributes.groups};
  const etude_layout moments = etude_row_major(etude_statistic_type(dtype), statistics_rank, shape);
  call->out[Y] = etude_new_channels_last(ctx, &x->layout);
  call->out[MEAN] = etude_new(ctx, moments);
  call->out[SCALE] = etude_new(ctx, moments);
  return etude_record(ctx, call);
}

etude_tensor *etude_layer_norm(etude_context *ctx, etude_tensor *x, etude_tensor *weight,
                               etude_tensor *bias, double eps, bool rms) {
  const char *name = rms ? "rms_norm" : "layer_norm";
  const etude_layout shape = x->layout;
  if (shape.rank == 0)
    return etude_reject(ctx, "%s needs input with an axis, but got %s", name, ETUDE_TYPE_OF(x));
  etude_call call = {
      .op = &layer_op, .attributes.variant = rms, .in = {x, weight, bias}, .scalars = {{eps}}};
  if (!check_affine(ctx, name, &call, shape.rank - 1, "features on the last axis"))
    return etude_invalid(ctx);

  call.in[WEIGHT] = etude_as_statistic(ctx, weight, shape.dtype);
  call.in[BIAS] = etude_as_statistic(ctx, bias, shape.dtype);
  call.in[X] = etude_as_rows(ctx, widened(ctx, x), shape.rank - 1);
  return etude_reshape(ctx, record(ctx, &call, 1), shape.rank, shape.shape);
}

etude_tensor *etude_group_norm(etude_context *ctx, etude_tensor *x, int32_t groups,
                               etude_tensor *weight, etude_tensor *bias, double eps) {
  if (x->layout.rank < 2 || x->layout.shape[1] == 0)
    return etude_reject(ctx, "group_norm needs input of shape [batch, channels, ...], but got %s",
                        ETUDE_TYPE_OF(x));
  etude_call call = {
      .op = &group_op, .attributes.groups = groups, .in = {x, weight, bias}, .scalars = {{eps}}};
  if (!check_affine(ctx, "group_norm", &call, 1, "channels")) return etude_invalid(ctx);
  if (groups < 1 || x->layout.shape[1] % groups != 0)
    return etude_reject(ctx, "group_norm: the channels of %s cannot be split into %d groups",
                        ETUDE_TYPE_OF(x), groups);

  call.in[WEIGHT] = etude_as_statistic(ctx, weight, x->layout.dtype);
  call.in[BIAS] = etude_as_statistic(ctx, bias, x->layout.dtype);
  call.in[X] = etude_as_channels_last(ctx, widened(ctx, x));
  return record(ctx, &call, 2);
}

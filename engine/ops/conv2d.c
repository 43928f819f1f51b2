#include "ops/rules.h"

enum { X, WEIGHT, BIAS };

static const etude_op input_grad_op = {
    .name = "conv2d's gradient",
    .kernel = ETUDE_KERNEL_CONV_INPUT_GRAD,
};

static const etude_op weight_grad_op = {
    .name = "conv2d's gradient",
    .kernel = ETUDE_KERNEL_CONV_WEIGHT_GRAD,
};

static void gradient(etude_context *ctx, const etude_origin *node, etude_tensor *dy,
                     etude_tensor **din) {
  dy = etude_as_conv_operand(ctx, dy);
  const bool wants_bias = node->edge_count > BIAS && node->edges[BIAS].wanted;
  if (node->edges[WEIGHT].wanted) {
    din[WEIGHT] = etude_new_channels_last(ctx, &node->edges[WEIGHT].layout);
    if (wants_bias) din[BIAS] = etude_new_channels_last(ctx, &node->edges[BIAS].layout);
    etude_record(ctx, &(etude_call){
                          .op = &weight_grad_op,
                          .attributes = node->attributes,
                          .in = {dy, etude_as_conv_operand(ctx, node->in[X].value)},
                          .out = {din[WEIGHT], din[BIAS]},
                      });
  } else if (wants_bias) {
    din[BIAS] = etude_reduce(ctx, ETUDE_REDUCE_SUM, dy, ETUDE_ALL_AXES & ~(1U << 1), false);
  }

  /* Last, so that the layer before finds it still in cache. */
  if (node->edges[X].wanted)
    din[X] = etude_record(ctx, &(etude_call){
                                   .op = &input_grad_op,
                                   .attributes = node->attributes,
                                   .in = {dy, etude_as_conv_operand(ctx, node->in[WEIGHT].value)},
                                   .out = {etude_new_channels_last(ctx, &node->edges[X].layout)},
                               });
}

static const etude_op conv2d_op = {
    .name = "conv2d",
    .kernel = ETUDE_KERNEL_CONV,
    .gradient = gradient,
    .needs = {[X] = ETUDE_INPUT(WEIGHT), [WEIGHT] = ETUDE_INPUT(X)},
};

static bool check_weight(etude_context *ctx, const etude_tensor *x, const etude_tensor *weight,
                         int32_t groups) {
  if (!etude_require_filters(ctx, "conv2d", weight, "outputs, inputs")) return false;
  const int64_t *shape = weight->layout.shape;
  if (groups < 1 || shape[0] % groups != 0)
    etude_reject(ctx, "conv2d: %" PRId64 " output channels cannot be split into %d groups",
                 shape[0], groups);
  else if (x->layout.shape[1] != shape[1] * groups)
    etude_reject(ctx, "conv2d takes %" PRId64 " channels, but its input is %s", shape[1] * groups,
                 ETUDE_TYPE_OF(x));
  return etude_require_same_type(ctx, "conv2d", x, "weight", weight);
}

etude_tensor *etude_conv2d(etude_context *ctx, etude_tensor *x, etude_tensor *weight,
                           etude_tensor *bias, etude_attributes geometry) {
  weight = etude_in_precision(ctx, weight);
  bias = etude_in_precision(ctx, bias);
  x = etude_in_precision(ctx, x);
  const int64_t *filters = weight->layout.shape;
  if (!etude_require_images(ctx, "conv2d", x) || !check_weight(ctx, x, weight, geometry.groups) ||
      !etude_require_vector(ctx, "conv2d", "bias", bias, filters[0]) ||
      !etude_require_same_type(ctx, "conv2d", x, "bias", bias))
    return etude_invalid(ctx);
  if (geometry.dilation[0] < 1 || geometry.dilation[1] < 1)
    return etude_reject(ctx, "conv2d: the dilation must be at least 1");

  etude_attributes windowed = geometry;
  windowed.window[0] = (int32_t)filters[2];
  windowed.window[1] = (int32_t)filters[3];
  etude_call call = {.op = &conv2d_op, .attributes = geometry};
  call.out[0] = etude_new_windowed(ctx, "conv2d", x, filters[0], &windowed);
  call.in[WEIGHT] = etude_as_conv_operand(ctx, weight);
  call.in[BIAS] = bias ? etude_as_dense(ctx, bias) : NULL;
  call.in[X] = etude_as_conv_operand(ctx, x);
  return etude_record(ctx, &call);
}

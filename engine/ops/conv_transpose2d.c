/* A transposed convolution is the gradient of a convolution's input, so it has the same three
 * kernels in other roles, and the weight of that convolution. */
#include "ops/rules.h"

enum { X, WEIGHT };

static const etude_op input_grad_op = {
    .name = "conv_transpose2d's gradient",
    .kernel = ETUDE_KERNEL_CONV,
};

static const etude_op weight_grad_op = {
    .name = "conv_transpose2d's gradient",
    .kernel = ETUDE_KERNEL_CONV_WEIGHT_GRAD,
};

static void gradient(etude_context *ctx, const etude_origin *node, etude_tensor *dy,
                     etude_tensor **din) {
  dy = etude_as_conv_operand(ctx, dy);
  const etude_call calls[] = {
      [X] = {.op = &input_grad_op, .in = {dy, etude_as_conv_operand(ctx, node->in[WEIGHT].value)}},
      [WEIGHT] = {.op = &weight_grad_op, .in = {etude_as_conv_operand(ctx, node->in[X].value), dy}},
  };
  /* The input's comes last, so that the layer before finds it still in cache. */
  for (int input = WEIGHT; input >= X; input--) {
    if (!node->edges[input].wanted) continue;
    etude_call call = calls[input];
    call.attributes = node->attributes;
    call.out[0] = etude_new_channels_last(ctx, &node->edges[input].layout);
    din[input] = etude_record(ctx, &call);
  }
}

static const etude_op transposed_op = {
    .name = "conv_transpose2d",
    .kernel = ETUDE_KERNEL_CONV_INPUT_GRAD,
    .gradient = gradient,
    .needs = {[X] = ETUDE_INPUT(WEIGHT), [WEIGHT] = ETUDE_INPUT(X)},
};

static bool check_weight(etude_context *ctx, const etude_tensor *x, const etude_tensor *weight,
                         int32_t groups) {
  if (!etude_require_filters(ctx, "conv_transpose2d", weight, "inputs, outputs")) return false;
  const int64_t *shape = weight->layout.shape;
  if (groups < 1 || shape[0] % groups != 0)
    etude_reject(ctx, "conv_transpose2d: %" PRId64 " input channels cannot be split into %d groups",
                 shape[0], groups);
  else if (x->layout.shape[1] != shape[0])
    etude_reject(ctx, "conv_transpose2d takes %" PRId64 " channels, but its input is %s", shape[0],
                 ETUDE_TYPE_OF(x));
  return etude_require_same_type(ctx, "conv_transpose2d", x, "weight", weight);
}

static etude_tensor *new_output(etude_context *ctx, const etude_tensor *x,
                                const etude_tensor *weight, const etude_attributes *geometry,
                                const int32_t output_padding[2]) {
  int64_t shape[] = {x->layout.shape[0], weight->layout.shape[1] * geometry->groups, 0, 0};
  for (int side = 0; side < 2; side++) {
    if (geometry->stride[side] < 1 || geometry->dilation[side] < 1 || geometry->padding[side] < 0)
      return etude_reject(ctx, "conv_transpose2d: the stride and the dilation must be at least 1, "
                               "and the padding at least 0");
    if (output_padding[side] < 0 || output_padding[side] >= geometry->stride[side])
      return etude_reject(ctx,
                          "conv_transpose2d: output_padding must be less than the stride %d, "
                          "but is %d",
                          geometry->stride[side], output_padding[side]);
    const int64_t reach = (weight->layout.shape[2 + side] - 1) * geometry->dilation[side] + 1;
    const int64_t spread = (x->layout.shape[2 + side] - 1) * geometry->stride[side] + reach;
    shape[2 + side] = spread + output_padding[side] - 2 * (int64_t)geometry->padding[side];
    if (shape[2 + side] < 1)
      return etude_reject(ctx, "conv_transpose2d: a padding of %d leaves no output for %s",
                          geometry->padding[side], ETUDE_TYPE_OF(x));
  }
  if (shape[2] > INT32_MAX / shape[3])
    return etude_reject(ctx, "conv_transpose2d: the output for %s would pass 2^31 - 1 pixels",
                        ETUDE_TYPE_OF(x));
  return etude_new(ctx, etude_channels_last(x->layout.dtype, 4, shape));
}

etude_tensor *etude_conv_transpose2d(etude_context *ctx, etude_tensor *x, etude_tensor *weight,
                                     etude_tensor *bias, etude_attributes geometry,
                                     const int32_t output_padding[2]) {
  const char *name = transposed_op.name;
  weight = etude_in_precision(ctx, weight);
  bias = etude_in_precision(ctx, bias);
  x = etude_in_precision(ctx, x);
  if (!etude_require_images(ctx, name, x) || !check_weight(ctx, x, weight, geometry.groups))
    return etude_invalid(ctx);
  etude_call call = {.op = &transposed_op, .attributes = geometry};
  call.out[0] = new_output(ctx, x, weight, &geometry, output_padding);
  const int64_t per_channel[] = {call.out[0]->layout.shape[1], 1, 1};
  if (!etude_require_vector(ctx, name, "bias", bias, per_channel[0]) ||
      !etude_require_same_type(ctx, name, x, "bias", bias))
    return etude_invalid(ctx);

  call.in[WEIGHT] = etude_as_conv_operand(ctx, weight);
  call.in[X] = etude_as_conv_operand(ctx, x);
  etude_tensor *y = etude_record(ctx, &call);
  return bias ? etude_add(ctx, y, etude_reshape(ctx, bias, 3, per_channel)) : y;
}

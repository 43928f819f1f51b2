/* Maximum, average and adaptive average pooling. */
#include "ops/rules.h"

enum { Y, WINNERS };

static const etude_op max_grad_op = {
    .name = "max_pool2d's gradient",
    .kernel = ETUDE_KERNEL_MAX_POOL_GRAD,
};

static const etude_op average_grad_op = {
    .name = "avg_pool2d's gradient",
    .kernel = ETUDE_KERNEL_AVG_POOL_GRAD,
};

static void gradient(etude_context *ctx, const etude_origin *node, etude_tensor *dy,
                     etude_tensor **din) {
  etude_tensor *winners = node->out[WINNERS].value;
  din[0] = etude_record(ctx, &(etude_call){
                                 .op = winners ? &max_grad_op : &average_grad_op,
                                 .attributes = node->attributes,
                                 .in = {etude_as_channels_last(ctx, dy), winners},
                                 .out = {etude_new_channels_last(ctx, &node->edges[0].layout)},
                             });
}

static const etude_op max_op = {
    .name = "max_pool2d",
    .kernel = ETUDE_KERNEL_MAX_POOL,
    .gradient = gradient,
    .needs = {ETUDE_OUTPUT(WINNERS)},
};

static const etude_op average_op = {
    .name = "avg_pool2d",
    .kernel = ETUDE_KERNEL_AVG_POOL,
    .gradient = gradient,
};

static etude_call windowed_call(etude_context *ctx, const etude_op *op, etude_tensor *x,
                                etude_attributes geometry) {
  etude_call call = {.op = op, .attributes = geometry, .out = {etude_invalid(ctx)}};
  if (!etude_require_images(ctx, op->name, x)) return call;
  call.out[Y] = etude_new_windowed(ctx, op->name, x, x->layout.shape[1], &geometry);
  if (geometry.padding[0] > geometry.window[0] / 2 || geometry.padding[1] > geometry.window[1] / 2)
    etude_reject(ctx, "%s: the padding must be at most half the window", op->name);
  call.in[0] = etude_as_channels_last(ctx, x);
  return call;
}

etude_tensor *etude_max_pool2d(etude_context *ctx, etude_tensor *x, etude_attributes geometry) {
  etude_call call = windowed_call(ctx, &max_op, x, geometry);
  if (ctx->grad_enabled && x->requires_grad)
    call.out[WINNERS] =
        etude_new(ctx, etude_channels_last(ETUDE_INT32, 4, call.out[Y]->layout.shape));
  return etude_record(ctx, &call);
}

etude_tensor *etude_avg_pool2d(etude_context *ctx, etude_tensor *x, etude_attributes geometry) {
  const etude_call call = windowed_call(ctx, &average_op, x, geometry);
  return etude_record(ctx, &call);
}

etude_tensor *etude_adaptive_avg_pool2d(etude_context *ctx, etude_tensor *x,
                                        const int32_t size[2]) {
  if (!etude_require_images(ctx, "adaptive_avg_pool2d", x)) return etude_invalid(ctx);
  if (size[0] < 1 || size[1] < 1)
    return etude_reject(ctx, "adaptive_avg_pool2d: the output size must be at least 1");

  const int64_t shape[] = {x->layout.shape[0], x->layout.shape[1], size[0], size[1]};
  return etude_record(ctx,
                      &(etude_call){
                          .op = &average_op,
                          .attributes.variant = ETUDE_AVERAGE_ADAPTIVE,
                          .in = {etude_as_channels_last(ctx, x)},
                          .out = {etude_new(ctx, etude_channels_last(x->layout.dtype, 4, shape))},
                      });
}

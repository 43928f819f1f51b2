#include "ops/rules.h"

static const etude_op grad_op = {.name = "resize's gradient", .kernel = ETUDE_KERNEL_RESIZE_GRAD};

static void gradient(etude_context *ctx, const etude_origin *node, etude_tensor *dy,
                     etude_tensor **din) {
  din[0] = etude_record(ctx, &(etude_call){
                                 .op = &grad_op,
                                 .attributes = node->attributes,
                                 .in = {etude_as_channels_last(ctx, dy)},
                                 .out = {etude_new_channels_last(ctx, &node->edges[0].layout)},
                             });
}

static const etude_op resize_op = {
    .name = "resize",
    .kernel = ETUDE_KERNEL_RESIZE,
    .gradient = gradient,
};

etude_tensor *etude_resize(etude_context *ctx, etude_tensor *x, const int32_t size[2],
                           etude_interpolation interpolation) {
  if (!etude_require_image_shape(ctx, "interpolate", x) ||
      (interpolation != ETUDE_NEAREST && !etude_require_float(ctx, "bilinear interpolation", x)))
    return etude_invalid(ctx);
  if (size[0] < 1 || size[1] < 1)
    return etude_reject(ctx, "interpolate: %s cannot become %d x %d pixels; the least is 1 x 1",
                        ETUDE_TYPE_OF(x), size[0], size[1]);

  const int64_t shape[] = {x->layout.shape[0], x->layout.shape[1], size[0], size[1]};
  etude_tensor *y = etude_new(ctx, etude_channels_last(x->layout.dtype, 4, shape));
  if (!etude_require_image_shape(ctx, "interpolate", y)) return etude_invalid(ctx);
  return etude_record(ctx, &(etude_call){
                               .op = &resize_op,
                               .attributes.variant = (int32_t)interpolation,
                               .in = {etude_as_channels_last(ctx, x)},
                               .out = {y},
                           });
}

#include "ops/rules.h"

static const etude_op grad_op = {.name = "softmax's gradient", .kernel = ETUDE_KERNEL_SOFTMAX_GRAD};

static void gradient(etude_context *ctx, const etude_origin *node, etude_tensor *dy,
                     etude_tensor **din) {
  etude_tensor *y = node->out[0].value;
  din[0] = etude_record(ctx, &(etude_call){
                                 .op = &grad_op,
                                 .attributes = node->attributes,
                                 .in = {etude_as_row_major(ctx, dy), y},
                                 .out = {etude_new(ctx, y->layout)},
                             });
}

static const etude_op softmax_op = {
    .name = "softmax",
    .kernel = ETUDE_KERNEL_SOFTMAX,
    .gradient = gradient,
    .needs = {ETUDE_OUTPUT(0)},
};

etude_tensor *etude_softmax(etude_context *ctx, etude_tensor *x, int axis, bool logarithm) {
  if (!etude_require_float(ctx, "softmax", x)) return etude_invalid(ctx);
  const int last = x->layout.rank - 1;
  const etude_layout shape = etude_move_axis(ctx, x, axis, last)->layout;

  etude_tensor *rows = etude_as_rows(ctx, x, axis);
  const etude_call call = {
      .op = &softmax_op,
      .attributes.variant = logarithm,
      .in = {rows},
      .out = {etude_new(ctx, etude_row_major(shape.dtype, 2, rows->layout.shape))},
  };
  etude_tensor *y = etude_reshape(ctx, etude_record(ctx, &call), shape.rank, shape.shape);
  return etude_move_axis(ctx, y, last, axis);
}

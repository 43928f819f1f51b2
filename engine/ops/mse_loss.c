#include "ops/rules.h"

etude_tensor *etude_mse_loss(etude_context *ctx, etude_tensor *x, etude_tensor *target,
                             etude_loss_reduction reduction) {
  /* Broadcasting [N, 1] against [N] would compare every pair of rows, and train without a word. */
  if (!etude_same_shape(&x->layout, &target->layout))
    return etude_reject(ctx,
                        "mse_loss: the input is %s but the target is %s; the shapes must match",
                        ETUDE_TYPE_OF(x), ETUDE_TYPE_OF(target));
  if (!etude_require_float(ctx, "mse_loss", x)) return etude_invalid(ctx);

  if (ctx->precision != ETUDE_FLOAT32)
    x = etude_cast(ctx, x, etude_statistic_type(x->layout.dtype));
  etude_tensor *error = etude_sub(ctx, x, target);
  etude_tensor *squares = etude_mul(ctx, error, error);
  if (reduction == ETUDE_LOSS_NONE) return squares;
  if (reduction == ETUDE_LOSS_SUM)
    return etude_reduce(ctx, ETUDE_REDUCE_SUM, squares, ETUDE_ALL_AXES, false);

  etude_tensor *mean = etude_reduce(ctx, ETUDE_REDUCE_MEAN, squares, ETUDE_ALL_AXES, false);
  const etude_layout scalar = etude_row_major(etude_statistic_type(mean->layout.dtype), 0, NULL);
  etude_tensor *count = etude_full(ctx, scalar, etude_integer(ctx, etude_numel(&x->layout)));
  if (!etude_failed(ctx)) etude_tensor_store(ctx, &mean->count, count);
  return mean;
}

#include "ops/rules.h"

static const etude_op one_hot_op = {
    .name = "one_hot",
    .kernel = ETUDE_KERNEL_ONE_HOT,
    .can_fault = true,
};

etude_tensor *etude_one_hot(etude_context *ctx, etude_tensor *labels, int64_t classes,
                            etude_dtype dtype) {
  if (!etude_require_integers(ctx, "one_hot", "labels", labels)) return etude_invalid(ctx);
  if (classes < 1)
    return etude_reject(ctx, "one_hot needs at least 1 class, but got %" PRId64, classes);

  etude_layout shape = etude_unsqueeze(ctx, labels, labels->layout.rank)->layout;
  if (etude_failed(ctx)) return etude_invalid(ctx);
  shape.shape[labels->layout.rank] = classes;
  const int64_t matrix[] = {etude_numel(&labels->layout), classes};
  etude_tensor *flat = etude_reshape(ctx, etude_cast(ctx, labels, ETUDE_INT64), 1, matrix);
  const etude_call call = {
      .op = &one_hot_op,
      .in = {etude_as_row_major(ctx, flat)},
      .out = {etude_new(ctx, etude_row_major(dtype, 2, matrix))},
  };
  return etude_reshape(ctx, etude_record(ctx, &call), shape.rank, shape.shape);
}

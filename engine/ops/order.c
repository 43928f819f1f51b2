/* Sorting and running totals along one axis. */
#include "ops/rules.h"

/* Runs a kernel that takes each line of x along `axis` as a row, and gives a row as long. */
static etude_tensor *record_by_rows(etude_context *ctx, etude_call call, etude_tensor *x, int axis,
                                    etude_dtype dtype) {
  const int last = x->layout.rank - 1;
  const etude_layout shape = etude_move_axis(ctx, x, axis, last)->layout;
  call.in[0] = etude_as_rows(ctx, x, axis);
  if (etude_failed(ctx)) return etude_invalid(ctx);
  call.out[0] = etude_new(ctx, etude_row_major(dtype, 2, call.in[0]->layout.shape));
  etude_tensor *y = etude_reshape(ctx, etude_record(ctx, &call), shape.rank, shape.shape);
  return etude_move_axis(ctx, y, last, axis);
}

static const etude_op argsort_op = {.name = "argsort", .kernel = ETUDE_KERNEL_ARGSORT};

etude_tensor *etude_argsort(etude_context *ctx, etude_tensor *x, int axis, bool descending) {
  if (x->layout.shape[axis] > UINT32_MAX)
    return etude_reject(ctx, "argsort: the axis must be shorter than 2^32, but the input is %s",
                        ETUDE_TYPE_OF(x));
  const etude_call call = {.op = &argsort_op, .attributes.variant = descending};
  return record_by_rows(ctx, call, x, axis, ETUDE_INT64);
}

/* Sums from the end of each row. Taking running sums away from the total would lose small ones. */
static void sum_gradient(etude_context *ctx, const etude_origin *node, etude_tensor *dy,
                         etude_tensor **din) {
  (void)node;
  const int64_t length = dy->layout.shape[1];
  etude_tensor *backwards = etude_arange(ctx, ETUDE_INT64, length, etude_integer(ctx, length - 1),
                                         etude_integer(ctx, -1));
  etude_tensor *sums = etude_scan(ctx, etude_index_select(ctx, dy, 1, backwards), 1, false);
  din[0] = etude_index_select(ctx, sums, 1, backwards);
}

static const etude_op sum_op = {
    .name = "scan",
    .kernel = ETUDE_KERNEL_SCAN,
    .gradient = sum_gradient,
};

static const etude_op product_op = {.name = "scan", .kernel = ETUDE_KERNEL_SCAN};

etude_tensor *etude_scan(etude_context *ctx, etude_tensor *x, int axis, bool product) {
  if (product && x->requires_grad && ctx->grad_enabled)
    return etude_reject(ctx, "cumprod has no gradient; call :detach() on its input, or take "
                             "x:log():cumsum(axis):exp()");
  const etude_dtype dtype = etude_dtype_is_float(x->layout.dtype) ? x->layout.dtype : ETUDE_INT64;
  const etude_call call = {.op = product ? &product_op : &sum_op, .attributes.variant = product};
  return record_by_rows(ctx, call, etude_cast(ctx, x, dtype), axis, dtype);
}

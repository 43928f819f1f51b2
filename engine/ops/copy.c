/* Copies into another type or another order in memory. */
#include "ops/ops.h"

etude_tensor *etude_copy_as(etude_context *ctx, etude_tensor *x, etude_layout layout) {
  return etude_record(ctx, &(etude_call){
                               .op = etude_map_op(ETUDE_MAP_COPY),
                               .attributes.variant = ETUDE_MAP_COPY,
                               .in = {x},
                               .out = {etude_new(ctx, layout)},
                           });
}

etude_tensor *etude_clone(etude_context *ctx, etude_tensor *x) {
  return etude_copy_as(ctx, x, etude_dense_like(&x->layout, x->layout.dtype, x->layout.shape));
}

etude_tensor *etude_cast(etude_context *ctx, etude_tensor *x, etude_dtype dtype) {
  if (x->layout.dtype == dtype) return x;
  return etude_copy_as(ctx, x, etude_dense_like(&x->layout, dtype, x->layout.shape));
}

etude_tensor *etude_as_layout(etude_context *ctx, etude_tensor *x, etude_layout layout) {
  return etude_same_placement(&x->layout, &layout) ? x : etude_copy_as(ctx, x, layout);
}

etude_tensor *etude_as_dense(etude_context *ctx, etude_tensor *x) {
  return etude_as_layout(ctx, x, etude_dense_like(&x->layout, x->layout.dtype, x->layout.shape));
}

etude_tensor *etude_as_row_major(etude_context *ctx, etude_tensor *x) {
  return etude_as_layout(ctx, x, etude_row_major(x->layout.dtype, x->layout.rank, x->layout.shape));
}

etude_tensor *etude_as_channels_last(etude_context *ctx, etude_tensor *x) {
  return etude_as_layout(ctx, x,
                         etude_channels_last(x->layout.dtype, x->layout.rank, x->layout.shape));
}

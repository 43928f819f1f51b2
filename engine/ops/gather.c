/* Picks elements by the positions that a tensor holds. */
#include "ops/rules.h"

enum { X, INDEX };

static const etude_op scatter_add_op = {
    .name = "gather's gradient",
    .kernel = ETUDE_KERNEL_SCATTER_ADD,
};

static void gradient(etude_context *ctx, const etude_origin *node, etude_tensor *dy,
                     etude_tensor **din) {
  const etude_layout *x = &node->edges[X].layout;
  din[X] = etude_record(ctx, &(etude_call){
                                 .op = &scatter_add_op,
                                 .attributes = node->attributes,
                                 .in = {dy, node->in[INDEX].value},
                                 .out = {etude_new(ctx, etude_dense_like(x, x->dtype, x->shape))},
                             });
}

static const etude_op gather_op = {
    .name = "gather",
    .kernel = ETUDE_KERNEL_GATHER,
    .can_fault = true,
    .gradient = gradient,
    .needs = {[X] = ETUDE_INPUT(INDEX)},
};

static const etude_op index_select_op = {
    .name = "index_select",
    .kernel = ETUDE_KERNEL_GATHER,
    .can_fault = true,
    .gradient = gradient,
    .needs = {[X] = ETUDE_INPUT(INDEX)},
};

/* A mask must not get the advice to convert it, which would pick positions 0 and 1. */
static bool check_index(etude_context *ctx, const char *name, const etude_tensor *index) {
  if (index->layout.dtype != ETUDE_BOOL) return etude_require_integers(ctx, name, "index", index);
  etude_reject(ctx, "%s: the mask %s is no index; use etude.where or :masked_fill()", name,
               ETUDE_TYPE_OF(index));
  return false;
}

static etude_tensor *record(etude_context *ctx, const etude_op *op, etude_tensor *x, int axis,
                            etude_tensor *index) {
  const etude_layout layout = etude_dense_like(&x->layout, x->layout.dtype, index->layout.shape);
  return etude_record(ctx, &(etude_call){
                               .op = op,
                               .attributes.axis = axis,
                               .in = {x, index},
                               .out = {etude_new(ctx, layout)},
                           });
}

etude_tensor *etude_gather(etude_context *ctx, etude_tensor *x, int axis, etude_tensor *index) {
  if (!check_index(ctx, "gather", index)) return etude_invalid(ctx);
  etude_layout shape = x->layout;
  shape.shape[axis] = index->layout.shape[axis];
  if (!etude_same_shape(&shape, &index->layout))
    return etude_reject(ctx, "gather: the input is %s but the index is %s; only axis %d may differ",
                        ETUDE_TYPE_OF(x), ETUDE_TYPE_OF(index), axis + 1);
  return record(ctx, &gather_op, x, axis, etude_cast(ctx, index, ETUDE_INT64));
}

etude_tensor *etude_index_select(etude_context *ctx, etude_tensor *x, int axis,
                                 etude_tensor *index) {
  if (!check_index(ctx, "index_select", index)) return etude_invalid(ctx);
  if (index->layout.rank != 1)
    return etude_reject(ctx, "index_select: the index must have one axis, but is %s",
                        ETUDE_TYPE_OF(index));

  index = etude_cast(ctx, index, ETUDE_INT64);
  etude_layout repeated = x->layout;
  repeated.dtype = ETUDE_INT64;
  repeated.shape[axis] = index->layout.shape[0];
  for (int other = 0; other < repeated.rank; other++)
    repeated.strides[other] = other == axis ? index->layout.strides[0] : 0;
  return record(ctx, &index_select_op, x, axis, etude_alias(ctx, index, repeated, index->offset));
}

etude_tensor *etude_pick_rows(etude_context *ctx, etude_tensor *x, etude_tensor *index) {
  const etude_layout *places = &index->layout;
  if (places->rank == 1) return etude_index_select(ctx, x, 0, index);

  const int rank = places->rank + x->layout.rank - 1;
  if (rank > ETUDE_MAX_RANK)
    return etude_reject(ctx, "indexing %s by %s gives %d axes, but a tensor has at most %d",
                        ETUDE_TYPE_OF(x), ETUDE_TYPE_OF(index), rank, ETUDE_MAX_RANK);
  if (!check_index(ctx, "index_select", index)) return etude_invalid(ctx);

  int64_t shape[ETUDE_MAX_RANK] = {0};
  for (int axis = 0; axis < rank; axis++)
    shape[axis] =
        axis < places->rank ? places->shape[axis] : x->layout.shape[axis - places->rank + 1];
  const int64_t count = etude_numel(places);
  etude_tensor *flat = etude_reshape(ctx, index, 1, &count);
  if (etude_failed(ctx)) return etude_invalid(ctx);
  return etude_reshape(ctx, etude_index_select(ctx, x, 0, flat), rank, shape);
}

etude_tensor *etude_embedding(etude_context *ctx, etude_tensor *ids, etude_tensor *weight) {
  if (!etude_require_integers(ctx, "embedding", "input", ids)) return etude_invalid(ctx);
  if (weight->layout.rank != 2)
    return etude_reject(ctx, "embedding: the weight must be [count, width], but is %s",
                        ETUDE_TYPE_OF(weight));
  return etude_pick_rows(ctx, weight, ids);
}

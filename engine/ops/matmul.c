/* Matrix products, and the linear layer. */
#include "ops/rules.h"

enum { A, B, BIAS };

static etude_tensor *product(etude_context *ctx, etude_tensor *a, etude_tensor *b,
                             etude_tensor *bias);

static etude_tensor *flip(etude_context *ctx, etude_tensor *x) {
  return etude_transpose(ctx, x, x->layout.rank - 2, x->layout.rank - 1);
}

/* Computes a * b so that it lies in memory like `model`. A linear layer's weight is used
 * transposed, and this way its gradient needs no copy. */
static etude_tensor *product_like(etude_context *ctx, etude_tensor *a, etude_tensor *b,
                                  const etude_layout *model) {
  if (model->strides[model->rank - 2] >= model->strides[model->rank - 1])
    return product(ctx, a, b, NULL);
  return flip(ctx, product(ctx, flip(ctx, b), flip(ctx, a), NULL));
}

static void gradient(etude_context *ctx, const etude_origin *node, etude_tensor *dy,
                     etude_tensor **din) {
  if (node->edges[A].wanted)
    din[A] = product_like(ctx, dy, flip(ctx, node->in[B].value), &node->edges[A].layout);
  if (node->edges[B].wanted)
    din[B] = product_like(ctx, flip(ctx, node->in[A].value), dy, &node->edges[B].layout);
  din[BIAS] = dy;
}

static const etude_op matmul_op = {
    .name = "matmul",
    .kernel = ETUDE_KERNEL_MATMUL,
    .gradient = gradient,
    .needs = {[A] = ETUDE_INPUT(B), [B] = ETUDE_INPUT(A)},
};

/* The operands have one rank and one batch shape. */
static etude_tensor *product(etude_context *ctx, etude_tensor *a, etude_tensor *b,
                             etude_tensor *bias) {
  if (etude_failed(ctx)) return etude_invalid(ctx);
  etude_layout shape = a->layout;
  shape.shape[shape.rank - 1] = b->layout.shape[shape.rank - 1];
  etude_tensor *y = etude_new(ctx, etude_row_major(shape.dtype, shape.rank, shape.shape));
  return etude_record(ctx, &(etude_call){.op = &matmul_op, .in = {a, b, bias}, .out = {y}});
}

/* One tall product is faster than a batch of short ones, and sums the matrix's gradient itself. */
static etude_tensor *times_matrix(etude_context *ctx, etude_tensor *x, etude_tensor *matrix,
                                  etude_tensor *bias) {
  etude_layout shape = x->layout;
  shape.shape[shape.rank - 1] = 1;
  const int64_t tall[] = {etude_numel(&shape), matrix->layout.shape[0]};
  shape.shape[shape.rank - 1] = matrix->layout.shape[1];
  etude_tensor *y = product(ctx, etude_reshape(ctx, x, 2, tall), matrix, bias);
  return etude_reshape(ctx, y, shape.rank, shape.shape);
}

static etude_tensor *with_batch(etude_context *ctx, etude_tensor *x, etude_layout batch) {
  batch.shape[batch.rank] = x->layout.shape[x->layout.rank - 2];
  batch.shape[batch.rank + 1] = x->layout.shape[x->layout.rank - 1];
  return etude_expand(ctx, x, batch.rank + 2, batch.shape);
}

static etude_tensor *batched_product(etude_context *ctx, etude_tensor *a, etude_tensor *b) {
  if (etude_failed(ctx)) return etude_invalid(ctx);
  etude_layout batch = a->layout;
  etude_layout other = b->layout;
  batch.rank -= 2;
  other.rank -= 2;
  if (!etude_broadcast_shape(&batch, &other))
    return etude_reject(ctx, "matmul: the batch axes of %s and %s cannot be broadcast together",
                        ETUDE_TYPE_OF(a), ETUDE_TYPE_OF(b));
  return product(ctx, with_batch(ctx, a, batch), with_batch(ctx, b, batch), NULL);
}

etude_tensor *etude_matmul(etude_context *ctx, etude_tensor *a, etude_tensor *b) {
  a = etude_in_precision(ctx, a);
  b = etude_in_precision(ctx, b);
  if (!etude_require_float(ctx, "matmul", a) ||
      !etude_require_same_type(ctx, "matmul", a, "other", b))
    return etude_invalid(ctx);
  const int a_rank = a->layout.rank;
  const int b_rank = b->layout.rank;
  if (!a_rank || !b_rank ||
      a->layout.shape[a_rank - 1] != b->layout.shape[b_rank > 1 ? b_rank - 2 : 0])
    return etude_reject(ctx,
                        "matmul: %s cannot multiply %s; the first's columns must match the "
                        "second's rows",
                        ETUDE_TYPE_OF(a), ETUDE_TYPE_OF(b));

  if (b_rank == 2) return times_matrix(ctx, a, b, NULL);
  if (b_rank == 1) {
    etude_tensor *y = times_matrix(ctx, a, etude_unsqueeze(ctx, b, 1), NULL);
    return etude_squeeze(ctx, y, 1U << (a_rank - 1));
  }
  if (a_rank > 1) return batched_product(ctx, a, b);
  return etude_squeeze(ctx, batched_product(ctx, etude_unsqueeze(ctx, a, 0), b),
                       1U << (b_rank - 2));
}

etude_tensor *etude_linear(etude_context *ctx, etude_tensor *x, etude_tensor *weight,
                           etude_tensor *bias) {
  weight = etude_in_precision(ctx, weight);
  bias = etude_in_precision(ctx, bias);
  x = etude_in_precision(ctx, x);
  const int rank = x->layout.rank;
  if (weight->layout.rank != 2)
    return etude_reject(ctx, "linear: the weight must be [outputs, inputs], but is %s",
                        ETUDE_TYPE_OF(weight));
  if (rank == 0 || x->layout.shape[rank - 1] != weight->layout.shape[1])
    return etude_reject(ctx, "linear takes %" PRId64 " features, but its input is %s%s",
                        weight->layout.shape[1], ETUDE_TYPE_OF(x),
                        rank > 2 ? "; to merge the last axes, call x:flatten(2)" : "");
  if (!etude_require_float(ctx, "linear", x) ||
      !etude_require_same_type(ctx, "linear", x, "weight", weight) ||
      !etude_require_same_type(ctx, "linear", x, "bias", bias) ||
      !etude_require_vector(ctx, "linear", "bias", bias, weight->layout.shape[0]))
    return etude_invalid(ctx);
  return times_matrix(ctx, x, flip(ctx, weight), bias ? etude_as_dense(ctx, bias) : NULL);
}

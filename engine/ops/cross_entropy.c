/* Softmax and the negative log-likelihood in one kernel, so the probabilities are never stored. */
#include "ops/rules.h"

enum { LOGITS, TARGET, WEIGHT };
enum { LOSS, MASS, LOG_SUM_EXP };

static const etude_op grad_op = {
    .name = "cross_entropy's gradient",
    .kernel = ETUDE_KERNEL_CROSS_ENTROPY_GRAD,
};

static void gradient(etude_context *ctx, const etude_origin *node, etude_tensor *dloss,
                     etude_tensor **din) {
  etude_tensor *logits = node->in[LOGITS].value;
  din[LOGITS] =
      etude_record(ctx, &(etude_call){
                            .op = &grad_op,
                            .in = {dloss, logits, node->in[TARGET].value, node->in[WEIGHT].value,
                                   node->out[MASS].value, node->out[LOG_SUM_EXP].value},
                            .out = {etude_new(ctx, logits->layout)},
                            .scalars = {node->scalars[0]},
                        });
}

static const etude_op cross_entropy_op = {
    .name = "cross_entropy",
    .kernel = ETUDE_KERNEL_CROSS_ENTROPY,
    .can_fault = true,
    .gradient = gradient,
    .needs = {[LOGITS] = ETUDE_INPUT(LOGITS) | ETUDE_INPUT(TARGET) | ETUDE_INPUT(WEIGHT) |
                         ETUDE_OUTPUT(MASS) | ETUDE_OUTPUT(LOG_SUM_EXP)},
};

static etude_layout without_classes(const etude_layout *logits) {
  etude_layout labels = {.dtype = ETUDE_INT64, .rank = logits->rank - 1};
  for (int axis = 0; axis < labels.rank; axis++)
    labels.shape[axis] = logits->shape[axis ? axis + 1 : 0];
  return labels;
}

static bool check(etude_context *ctx, const etude_tensor *logits, const etude_tensor *target,
                  const etude_tensor *weight) {
  if (logits->layout.rank < 2 || logits->layout.shape[1] == 0) {
    etude_reject(ctx, "cross_entropy needs logits of shape [batch, classes, ...], but got %s",
                 ETUDE_TYPE_OF(logits));
    return false;
  }
  const etude_layout labels = without_classes(&logits->layout);
  const bool is_dense = etude_dtype_is_float(target->layout.dtype);
  if (!etude_same_shape(&target->layout, is_dense ? &logits->layout : &labels))
    etude_reject(ctx,
                 "cross_entropy: for logits %s the target must be labels %s, or floats of the "
                 "logits' shape, but it is %s",
                 ETUDE_TYPE_OF(logits), etude_describe(&labels).text, ETUDE_TYPE_OF(target));
  if (weight && weight->requires_grad && ctx->grad_enabled)
    etude_reject(ctx, "cross_entropy: class weights have no gradient; call :detach() on them");
  return etude_require_float(ctx, "cross_entropy", logits) &&
         etude_require_vector(ctx, "cross_entropy", "class weight", weight,
                              logits->layout.shape[1]);
}

/* The kernel gives targets no gradient, so learned ones take the long way. */
static void compose(etude_context *ctx, etude_call *call) {
  etude_tensor *target = call->in[TARGET];
  if (call->in[WEIGHT]) target = etude_mul(ctx, target, call->in[WEIGHT]);
  etude_tensor *terms = etude_mul(ctx, target, etude_softmax(ctx, call->in[LOGITS], 1, true));
  etude_tensor *total = etude_reduce(ctx, ETUDE_REDUCE_SUM, terms, 1U << 1, false);
  call->out[LOSS] = etude_map(ctx, ETUDE_MAP_NEG, total, NULL, NULL);
  call->out[MASS] = etude_reduce(ctx, ETUDE_REDUCE_SUM, target, 1U << 1, false);
}

static etude_tensor *sum_of(etude_context *ctx, etude_tensor *x) {
  return etude_reduce(ctx, ETUDE_REDUCE_SUM, x, ETUDE_ALL_AXES, false);
}

static etude_tensor *mean_by_mass(etude_context *ctx, etude_tensor *loss, etude_tensor *mass) {
  etude_tensor *count = sum_of(ctx, mass);
  etude_tensor *divisor = etude_count_as_divisor(ctx, count);
  etude_tensor *mean = etude_div(ctx, sum_of(ctx, loss), divisor);
  count = etude_detach(ctx, count);
  if (!etude_failed(ctx)) etude_tensor_store(ctx, &mean->count, count);
  return mean;
}

etude_tensor *etude_cross_entropy(etude_context *ctx, etude_tensor *logits, etude_tensor *target,
                                  etude_tensor *weight, int64_t ignore_index,
                                  etude_loss_reduction reduction) {
  if (!check(ctx, logits, target, weight)) return etude_invalid(ctx);
  const etude_dtype dtype = etude_statistic_type(logits->layout.dtype);
  const etude_layout labels = without_classes(&logits->layout);
  const int64_t rows = etude_numel(&labels);

  etude_call call = {.op = &cross_entropy_op, .scalars = {{.integer = ignore_index}}};
  call.in[LOGITS] = etude_as_rows(ctx, logits, 1);
  if (etude_dtype_is_float(target->layout.dtype))
    call.in[TARGET] = etude_as_rows(ctx, etude_cast(ctx, target, dtype), 1);
  else
    call.in[TARGET] =
        etude_as_dense(ctx, etude_reshape(ctx, etude_cast(ctx, target, ETUDE_INT64), 1, &rows));
  if (weight) call.in[WEIGHT] = etude_as_dense(ctx, etude_cast(ctx, weight, dtype));
  if (etude_failed(ctx)) return etude_invalid(ctx);

  if (call.in[TARGET]->requires_grad && ctx->grad_enabled) {
    compose(ctx, &call);
  } else {
    for (int i = LOSS; i <= LOG_SUM_EXP; i++)
      call.out[i] = etude_new(ctx, etude_row_major(dtype, 1, &rows));
    etude_record(ctx, &call);
  }

  if (reduction == ETUDE_LOSS_MEAN) return mean_by_mass(ctx, call.out[LOSS], call.out[MASS]);
  if (reduction == ETUDE_LOSS_SUM) return sum_of(ctx, call.out[LOSS]);
  return etude_reshape(ctx, call.out[LOSS], labels.rank, labels.shape);
}

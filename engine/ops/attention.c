/* Scaled dot-product attention. Its gradient computes the weights again, so none is stored. */
#include "ops/rules.h"

#include <math.h>
#include <string.h>

enum { QUERY, KEY, VALUE, MASK, SLOPES, Y, LOG_SUM_EXP, DY };
enum { SCALE, DROPOUT, RANDOM_KEY, FIRST_ELEMENT };
enum { BATCH, HEADS, POSITIONS, WIDTH, AXES };

/* Keeps the heads of a position together, so that joining them afterwards copies nothing. */
static etude_layout heads_inside_positions(const etude_layout *model) {
  etude_layout layout = etude_row_major(model->dtype, AXES, model->shape);
  layout.strides[HEADS] = model->shape[WIDTH];
  layout.strides[POSITIONS] = model->shape[HEADS] * model->shape[WIDTH];
  return layout;
}

static etude_tensor *with_dense_rows(etude_context *ctx, etude_tensor *x) {
  if (etude_failed(ctx) || x->layout.strides[WIDTH] == 1 || x->layout.shape[WIDTH] == 1) return x;
  return etude_copy_as(ctx, x, heads_inside_positions(&x->layout));
}

static const etude_op grad_op = {.name = "attention's gradient",
                                 .kernel = ETUDE_KERNEL_ATTENTION_GRAD};

static void gradient(etude_context *ctx, const etude_origin *node, etude_tensor *dy,
                     etude_tensor **din) {
  etude_call call = {.op = &grad_op, .attributes = node->attributes};
  memcpy(call.scalars, node->scalars, sizeof call.scalars);
  for (int i = QUERY; i <= SLOPES; i++) call.in[i] = node->in[i].value;
  call.in[Y] = node->out[0].value;
  call.in[LOG_SUM_EXP] = node->out[1].value;
  call.in[DY] = with_dense_rows(ctx, dy);
  for (int i = QUERY; i <= VALUE; i++)
    din[i] = call.out[i] = etude_new(ctx, heads_inside_positions(&call.in[i]->layout));
  etude_record(ctx, &call);
}

enum {
  EVERYTHING = ETUDE_INPUT(QUERY) | ETUDE_INPUT(KEY) | ETUDE_INPUT(VALUE) | ETUDE_INPUT(MASK) |
               ETUDE_INPUT(SLOPES) | ETUDE_OUTPUT(0) | ETUDE_OUTPUT(1),
};

static const etude_op attention_op = {
    .name = "attention",
    .kernel = ETUDE_KERNEL_ATTENTION,
    .gradient = gradient,
    .needs = {[QUERY] = EVERYTHING, [KEY] = EVERYTHING, [VALUE] = EVERYTHING},
};

static bool check_operands(etude_context *ctx, const etude_tensor *query, const etude_tensor *key,
                           const etude_tensor *value) {
  const int64_t *of_query = query->layout.shape;
  const int64_t *of_key = key->layout.shape;
  if (query->layout.rank != AXES || key->layout.rank != AXES || of_query[WIDTH] == 0)
    etude_reject(ctx,
                 "attention needs operands of shape [batch, heads, positions, width], but the "
                 "query is %s and the key is %s",
                 ETUDE_TYPE_OF(query), ETUDE_TYPE_OF(key));
  else if (of_query[BATCH] != of_key[BATCH] || of_query[HEADS] != of_key[HEADS] ||
           of_query[WIDTH] != of_key[WIDTH])
    etude_reject(ctx,
                 "attention: the query is %s but the key is %s; of [batch, heads, positions, "
                 "width], only the positions may differ",
                 ETUDE_TYPE_OF(query), ETUDE_TYPE_OF(key));
  else if (!etude_same_shape(&key->layout, &value->layout))
    etude_reject(ctx, "attention: the key is %s but the value is %s; they must have one shape",
                 ETUDE_TYPE_OF(key), ETUDE_TYPE_OF(value));
  return etude_require_float(ctx, "attention", query) &&
         etude_require_same_type(ctx, "attention", query, "key", key) &&
         etude_require_same_type(ctx, "attention", query, "value", value);
}

static bool check_options(etude_context *ctx, const etude_tensor *key,
                          const etude_attention_options *options) {
  const etude_tensor *mask = options->mask;
  const int64_t *shape = key->layout.shape;
  if (!(options->dropout >= 0 && options->dropout <= 1))
    etude_reject(ctx, "attention: dropout must be from 0 to 1");
  else if (!isfinite(options->scale))
    etude_reject(ctx, "attention: the scale must be finite");
  else if (mask && (mask->layout.rank != 2 || mask->layout.shape[0] != shape[BATCH] ||
                    mask->layout.shape[1] != shape[POSITIONS]))
    etude_reject(ctx,
                 "attention: the mask must be [batch, keys], here [%" PRId64 ", %" PRId64
                 "], but is %s; to hide later keys, set causal",
                 shape[BATCH], shape[POSITIONS], ETUDE_TYPE_OF(mask));
  else if (options->slopes && options->slopes->requires_grad && ctx->grad_enabled)
    etude_reject(ctx, "attention: alibi's slopes get no gradient; pass slopes:detach()");
  return etude_require_vector(ctx, "attention", "alibi", options->slopes, shape[HEADS]);
}

static void set_dropout(etude_context *ctx, etude_call *call,
                        const etude_attention_options *options) {
  etude_layout weights = call->in[QUERY]->layout;
  weights.shape[WIDTH] = call->in[KEY]->layout.shape[POSITIONS];
  call->scalars[DROPOUT].real = options->dropout;
  call->scalars[RANDOM_KEY].bits = etude_random_key(ctx, options->stream);
  call->scalars[FIRST_ELEMENT].bits = etude_random_first_element(ctx, &weights);
}

etude_tensor *etude_attention(etude_context *ctx, etude_tensor *query, etude_tensor *key,
                              etude_tensor *value, const etude_attention_options *options) {
  query = etude_in_precision(ctx, query);
  key = etude_in_precision(ctx, key);
  value = etude_in_precision(ctx, value);
  if (!check_operands(ctx, query, key, value) || !check_options(ctx, key, options))
    return etude_invalid(ctx);

  const etude_dtype statistic = etude_statistic_type(query->layout.dtype);
  etude_call call = {
      .op = &attention_op,
      .attributes.variant = options->causal,
      .scalars = {[SCALE] = {options->scale}},
  };
  call.in[QUERY] = with_dense_rows(ctx, query);
  call.in[KEY] = with_dense_rows(ctx, key);
  call.in[VALUE] = with_dense_rows(ctx, value);
  if (options->mask)
    call.in[MASK] = etude_as_row_major(ctx, etude_cast(ctx, options->mask, ETUDE_BOOL));
  if (options->slopes)
    call.in[SLOPES] = etude_as_dense(ctx, etude_cast(ctx, options->slopes, statistic));
  if (options->dropout > 0) set_dropout(ctx, &call, options);
  call.out[0] = etude_new(ctx, heads_inside_positions(&query->layout));
  call.out[1] = etude_new(ctx, etude_row_major(statistic, AXES - 1, query->layout.shape));
  return etude_record(ctx, &call);
}

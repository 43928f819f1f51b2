#include "program/replay.h"

#include "ops/rules.h"

static etude_tensor *refuse(etude_context *ctx, const etude_operands *operands) {
  return etude_reject(ctx, "%s has arguments that do not fit %s", operands->instruction->name,
                      etude_describe(&operands->result).text);
}

static bool keeps_rank(const etude_operands *operands) {
  return operands->result.rank > 0 && operands->in[0]->layout.rank == operands->result.rank;
}

/* The height and width of an image, if the result is one of a size that operators take. */
static bool image_size(const etude_operands *operands, int32_t size[2]) {
  if (operands->result.rank != 4 || !keeps_rank(operands)) return false;
  for (int side = 0; side < 2; side++) {
    if (operands->result.shape[2 + side] > INT32_MAX) return false;
    size[side] = (int32_t)operands->result.shape[2 + side];
  }
  return true;
}

etude_tensor *etude_replay_copy(etude_context *ctx, const etude_operands *operands) {
  etude_tensor *x = operands->in[0];
  if (etude_is_number(x)) return etude_full(ctx, operands->result, x);
  x = etude_cast(ctx, x, operands->result.dtype);
  if (etude_failed(ctx) || etude_same_shape(&x->layout, &operands->result)) return x;
  return etude_expand(ctx, x, operands->result.rank, operands->result.shape);
}

etude_tensor *etude_replay_map(etude_context *ctx, const etude_operands *operands) {
  etude_tensor *in[3] = {0};
  for (size_t i = 0; i < operands->count; i++) in[i] = operands->in[i];
  const etude_map_function function = (etude_map_function)operands->attributes.variant;
  return etude_cast(ctx, etude_map(ctx, function, in[0], in[1], in[2]), operands->result.dtype);
}

etude_tensor *etude_replay_arange(etude_context *ctx, const etude_operands *operands) {
  const etude_layout *result = &operands->result;
  return etude_arange(ctx, result->dtype, result->shape[0], operands->in[0], operands->in[1]);
}

etude_tensor *etude_replay_reshape(etude_context *ctx, const etude_operands *operands) {
  return etude_reshape(ctx, operands->in[0], operands->result.rank, operands->result.shape);
}

etude_tensor *etude_replay_expand(etude_context *ctx, const etude_operands *operands) {
  return etude_expand(ctx, operands->in[0], operands->result.rank, operands->result.shape);
}

etude_tensor *etude_replay_permute(etude_context *ctx, const etude_operands *operands) {
  const int rank = operands->in[0]->layout.rank;
  if (operands->count != (size_t)rank + 1) return refuse(ctx, operands);
  int axes[ETUDE_MAX_RANK] = {0};
  for (int axis = 0; axis < rank; axis++) {
    const int64_t source = operands->in[1 + axis]->number.integer;
    if (source < 0 || source >= rank) return refuse(ctx, operands);
    axes[axis] = (int)source;
  }
  return etude_permute_axes(ctx, operands->in[0], axes);
}

etude_tensor *etude_replay_slice(etude_context *ctx, const etude_operands *operands) {
  const int axis = operands->attributes.axis;
  const int64_t start = operands->in[1]->number.integer;
  const int64_t step = operands->in[2]->number.integer;
  const int64_t size = operands->in[0]->layout.shape[axis];
  const int64_t count = operands->result.shape[axis];
  const bool inside = start >= 0 && step >= 1 && start < size;
  if (!keeps_rank(operands) || (count && !(inside && count - 1 <= (size - 1 - start) / step)))
    return refuse(ctx, operands);
  return etude_slice(ctx, operands->in[0], axis, count ? start : 0, count, count > 1 ? step : 1);
}

etude_tensor *etude_replay_cat(etude_context *ctx, const etude_operands *operands) {
  if (!keeps_rank(operands)) return refuse(ctx, operands);
  etude_tensor *whole = etude_cat(ctx, operands->in, operands->count, operands->attributes.axis);
  return etude_cast(ctx, whole, operands->result.dtype);
}

etude_tensor *etude_replay_gather(etude_context *ctx, const etude_operands *operands) {
  if (!keeps_rank(operands)) return refuse(ctx, operands);
  return etude_gather(ctx, operands->in[0], operands->attributes.axis, operands->in[1]);
}

etude_tensor *etude_replay_index_select(etude_context *ctx, const etude_operands *operands) {
  if (!keeps_rank(operands)) return refuse(ctx, operands);
  return etude_index_select(ctx, operands->in[0], operands->attributes.axis, operands->in[1]);
}

etude_tensor *etude_replay_one_hot(etude_context *ctx, const etude_operands *operands) {
  return etude_one_hot(ctx, operands->in[0], operands->result.shape[1], operands->result.dtype);
}

etude_tensor *etude_replay_reduce(etude_context *ctx, const etude_operands *operands) {
  unsigned axes = 0;
  for (int axis = 0; axis < operands->result.rank; axis++)
    if (operands->result.shape[axis] == 1) axes |= 1U << axis;
  const etude_reduction reduction = (etude_reduction)operands->attributes.variant;
  return etude_reduce(ctx, reduction, operands->in[0], axes, true);
}

etude_tensor *etude_replay_arg_reduce(etude_context *ctx, const etude_operands *operands) {
  if (!keeps_rank(operands)) return refuse(ctx, operands);
  const etude_reduction reduction = (etude_reduction)operands->attributes.variant;
  return etude_arg_reduce(ctx, reduction, operands->in[0], operands->attributes.axis, true);
}

etude_tensor *etude_replay_argsort(etude_context *ctx, const etude_operands *operands) {
  if (!keeps_rank(operands)) return refuse(ctx, operands);
  const int last = operands->result.rank - 1;
  return etude_argsort(ctx, operands->in[0], last, operands->attributes.variant);
}

etude_tensor *etude_replay_scan(etude_context *ctx, const etude_operands *operands) {
  if (!keeps_rank(operands)) return refuse(ctx, operands);
  return etude_scan(ctx, operands->in[0], operands->result.rank - 1, operands->attributes.variant);
}

etude_tensor *etude_replay_softmax(etude_context *ctx, const etude_operands *operands) {
  if (!keeps_rank(operands)) return refuse(ctx, operands);
  const int last = operands->result.rank - 1;
  return etude_softmax(ctx, operands->in[0], last, operands->attributes.variant);
}

etude_tensor *etude_replay_matmul(etude_context *ctx, const etude_operands *operands) {
  etude_tensor *const *in = operands->in;
  if (!in[2]) return etude_matmul(ctx, in[0], in[1]);
  if (in[1]->layout.rank != 2) return refuse(ctx, operands);
  return etude_linear(ctx, in[0], etude_transpose(ctx, in[1], 0, 1), in[2]);
}

etude_tensor *etude_replay_attention(etude_context *ctx, const etude_operands *operands) {
  etude_tensor *const *in = operands->in;
  const etude_attention_options options = {
      .mask = in[ETUDE_MASK],
      .slopes = in[ETUDE_SLOPES],
      .causal = operands->attributes.variant,
      .scale = in[ETUDE_SCALE]->number.real,
  };
  return etude_attention(ctx, in[ETUDE_QUERY], in[ETUDE_KEY], in[ETUDE_VALUE], &options);
}

etude_tensor *etude_replay_conv2d(etude_context *ctx, const etude_operands *operands) {
  etude_tensor *const *in = operands->in;
  return etude_conv2d(ctx, in[0], in[1], in[2], operands->attributes);
}

/* The output padding is what the result has beyond the least size. */
etude_tensor *etude_replay_conv_transpose2d(etude_context *ctx, const etude_operands *operands) {
  const etude_attributes *geometry = &operands->attributes;
  const etude_layout *x = &operands->in[0]->layout;
  const etude_layout *weight = &operands->in[1]->layout;
  int32_t extra[2];
  if (!image_size(operands, extra) || weight->rank != 4) return refuse(ctx, operands);
  for (int side = 0; side < 2; side++) {
    const int64_t least = (x->shape[2 + side] - 1) * geometry->stride[side] -
                          2 * (int64_t)geometry->padding[side] +
                          (weight->shape[2 + side] - 1) * geometry->dilation[side] + 1;
    if (least < 0 || least > extra[side]) return refuse(ctx, operands);
    extra[side] -= (int32_t)least;
  }
  return etude_conv_transpose2d(ctx, operands->in[0], operands->in[1], NULL, *geometry, extra);
}

etude_tensor *etude_replay_resize(etude_context *ctx, const etude_operands *operands) {
  int32_t size[2];
  if (!image_size(operands, size)) return refuse(ctx, operands);
  const etude_interpolation way = (etude_interpolation)operands->attributes.variant;
  return etude_resize(ctx, operands->in[0], size, way);
}

etude_tensor *etude_replay_max_pool(etude_context *ctx, const etude_operands *operands) {
  return etude_max_pool2d(ctx, operands->in[0], operands->attributes);
}

etude_tensor *etude_replay_avg_pool(etude_context *ctx, const etude_operands *operands) {
  int32_t size[2];
  if (!image_size(operands, size)) return refuse(ctx, operands);
  if (operands->attributes.variant == ETUDE_AVERAGE_ADAPTIVE)
    return etude_adaptive_avg_pool2d(ctx, operands->in[0], size);
  return etude_avg_pool2d(ctx, operands->in[0], operands->attributes);
}

etude_tensor *etude_replay_batch_norm(etude_context *ctx, const etude_operands *operands) {
  etude_tensor *const *in = operands->in;
  const etude_batch_norm_options options = {
      .running_mean = in[1],
      .running_var = in[2],
      .weight = in[3],
      .bias = in[4],
      .eps = in[5]->number.real,
  };
  return etude_batch_norm(ctx, in[0], &options);
}

etude_tensor *etude_replay_layer_norm(etude_context *ctx, const etude_operands *operands) {
  etude_tensor *const *in = operands->in;
  const bool rms = operands->attributes.variant;
  return etude_layer_norm(ctx, in[0], in[1], in[2], in[3]->number.real, rms);
}

etude_tensor *etude_replay_group_norm(etude_context *ctx, const etude_operands *operands) {
  etude_tensor *const *in = operands->in;
  const int32_t groups = operands->attributes.groups;
  return etude_group_norm(ctx, in[0], groups, in[1], in[2], in[3]->number.real);
}

#include "ops/rules.h"

typedef enum kind { BOOLEAN, INTEGER, REAL } kind;

/* As in PyTorch: a number or a tensor without axes can change the kind of a result, but not its
 * width. So `x * 0.5` stays in x's type. */
typedef enum standing { NUMBER, SCALAR_TENSOR, TENSOR, STANDINGS } standing;

static kind kind_of(etude_dtype dtype) {
  if (dtype == ETUDE_BOOL) return BOOLEAN;
  return etude_dtype_is_float(dtype) ? REAL : INTEGER;
}

static etude_dtype wider(etude_dtype a, etude_dtype b) {
  const etude_dtype low = a < b ? a : b;
  const etude_dtype high = a < b ? b : a;
  return low == ETUDE_FLOAT16 && high == ETUDE_BFLOAT16 ? ETUDE_FLOAT32 : high;
}

etude_dtype etude_common_type(etude_tensor *const *operands, size_t count) {
  etude_dtype widest[STANDINGS] = {ETUDE_BOOL, ETUDE_BOOL, ETUDE_BOOL};
  for (size_t i = 0; i < count; i++) {
    const etude_tensor *operand = operands[i];
    if (!operand) continue;
    standing rank = operand->layout.rank ? TENSOR : SCALAR_TENSOR;
    if (etude_is_number(operand)) rank = NUMBER;
    widest[rank] = wider(widest[rank], operand->layout.dtype);
  }
  if (widest[NUMBER] == ETUDE_FLOAT64) widest[NUMBER] = ETUDE_FLOAT32;

  etude_dtype common = widest[TENSOR];
  for (int rank = SCALAR_TENSOR; rank >= NUMBER; rank--)
    if (kind_of(widest[rank]) > kind_of(common)) common = widest[rank];
  return common;
}

etude_tensor *etude_in_precision(etude_context *ctx, etude_tensor *x) {
  if (!x || ctx->precision == ETUDE_FLOAT32) return x;
  const etude_dtype dtype = x->layout.dtype;
  return etude_dtype_is_float(dtype) && dtype != ETUDE_FLOAT64 ? etude_cast(ctx, x, ctx->precision)
                                                               : x;
}

etude_tensor *etude_as_statistic(etude_context *ctx, etude_tensor *vector, etude_dtype dtype) {
  if (!vector) return NULL;
  return etude_as_dense(ctx, etude_cast(ctx, vector, etude_statistic_type(dtype)));
}

etude_tensor *etude_count_as_divisor(etude_context *ctx, etude_tensor *count) {
  static const double LEAST_COUNT = 1e-30;
  return etude_map(ctx, ETUDE_MAP_MAXIMUM, count, etude_real(ctx, LEAST_COUNT), NULL);
}

bool etude_broadcast_shape(etude_layout *shape, const etude_layout *other) {
  const int rank = shape->rank > other->rank ? shape->rank : other->rank;
  for (int back = 1; back <= rank; back++) {
    const int64_t own = back <= shape->rank ? shape->shape[shape->rank - back] : 1;
    const int64_t given = back <= other->rank ? other->shape[other->rank - back] : 1;
    if (own != given && own != 1 && given != 1) return false;
    shape->shape[rank - back] = own == 1 ? given : own;
  }
  shape->rank = rank;
  return true;
}

bool etude_require_float(etude_context *ctx, const char *op, const etude_tensor *x) {
  if (!etude_dtype_is_float(x->layout.dtype))
    etude_reject(ctx, "%s needs floating-point input, but got %s; call :float() on it", op,
                 ETUDE_TYPE_OF(x));
  return !etude_failed(ctx);
}

bool etude_require_integers(etude_context *ctx, const char *op, const char *role,
                            const etude_tensor *x) {
  if (kind_of(x->layout.dtype) != INTEGER)
    etude_reject(ctx, "%s: the %s must be integers, but got %s; call :long() on it", op, role,
                 ETUDE_TYPE_OF(x));
  return !etude_failed(ctx);
}

bool etude_require_same_type(etude_context *ctx, const char *op, const etude_tensor *x,
                             const char *role, const etude_tensor *other) {
  if (other && other->layout.dtype != x->layout.dtype)
    etude_reject(ctx, "%s: the input is %s but the %s is %s; their types must match", op,
                 ETUDE_TYPE_OF(x), role, ETUDE_TYPE_OF(other));
  return !etude_failed(ctx);
}

bool etude_require_vector(etude_context *ctx, const char *op, const char *role,
                          const etude_tensor *vector, int64_t length) {
  if (!vector) return !etude_failed(ctx);
  const etude_layout *layout = &vector->layout;
  if (layout->rank != 1 || layout->shape[0] != length || !etude_dtype_is_float(layout->dtype))
    etude_reject(ctx, "%s: the %s must be floats of shape [%" PRId64 "], but is %s", op, role,
                 length, ETUDE_TYPE_OF(vector));
  return !etude_failed(ctx);
}

bool etude_require_image_shape(etude_context *ctx, const char *op, const etude_tensor *x) {
  const int64_t *shape = x->layout.shape;
  if (x->layout.rank != 4 || shape[1] == 0 || shape[2] == 0 || shape[3] == 0)
    etude_reject(ctx, "%s needs images of shape [batch, channels, height, width], but got %s", op,
                 ETUDE_TYPE_OF(x));
  else if (shape[2] > INT32_MAX / shape[3])
    etude_reject(ctx, "%s: an image may have at most 2^31 - 1 pixels, but got %s", op,
                 ETUDE_TYPE_OF(x));
  return !etude_failed(ctx);
}

bool etude_require_images(etude_context *ctx, const char *op, const etude_tensor *x) {
  return etude_require_image_shape(ctx, op, x) && etude_require_float(ctx, op, x);
}

bool etude_require_filters(etude_context *ctx, const char *op, const etude_tensor *weight,
                           const char *channels) {
  const int64_t *shape = weight->layout.shape;
  if (weight->layout.rank != 4 || etude_numel(&weight->layout) == 0 || shape[2] > INT32_MAX ||
      shape[3] > INT32_MAX)
    etude_reject(ctx, "%s: the weight must be [%s, height, width], but is %s", op, channels,
                 ETUDE_TYPE_OF(weight));
  return !etude_failed(ctx);
}

etude_tensor *etude_as_conv_operand(etude_context *ctx, etude_tensor *x) {
  if (!x) return NULL;
  x = etude_as_channels_last(ctx, x);
  const size_t alignment = ctx->backend->conv_alignment;
  const size_t offset = (size_t)x->offset * etude_dtype_bytes(x->layout.dtype);
  return alignment && offset % alignment ? etude_clone(ctx, x) : x;
}

etude_tensor *etude_new_channels_last(etude_context *ctx, const etude_layout *model) {
  return etude_new(ctx, etude_channels_last(model->dtype, model->rank, model->shape));
}

etude_tensor *etude_as_rows(etude_context *ctx, etude_tensor *x, int axis) {
  etude_layout others = x->layout;
  others.shape[axis] = 1;
  const int64_t matrix[] = {etude_numel(&others), x->layout.shape[axis]};
  etude_tensor *moved = etude_move_axis(ctx, x, axis, x->layout.rank - 1);
  return etude_as_row_major(ctx, etude_reshape(ctx, moved, 2, matrix));
}

etude_tensor *etude_new_windowed(etude_context *ctx, const char *op, const etude_tensor *x,
                                 int64_t channels, const etude_attributes *geometry) {
  int64_t shape[] = {x->layout.shape[0], channels, 0, 0};
  for (int side = 0; side < 2; side++) {
    if (geometry->window[side] < 1 || geometry->stride[side] < 1 || geometry->padding[side] < 0)
      return etude_reject(ctx,
                          "%s: the window and the stride must be at least 1, and the padding "
                          "at least 0",
                          op);
    const int64_t dilation = geometry->dilation[side] ? geometry->dilation[side] : 1;
    const int64_t reach = (geometry->window[side] - 1) * dilation + 1;
    const int64_t padded = x->layout.shape[2 + side] + 2 * (int64_t)geometry->padding[side];
    if (reach > padded)
      return etude_reject(ctx,
                          "%s: the window spans %" PRId64
                          " pixels, but the input %s has only %" PRId64 " with its padding",
                          op, reach, ETUDE_TYPE_OF(x), padded);
    shape[2 + side] = (padded - reach) / geometry->stride[side] + 1;
  }
  return etude_new(ctx, etude_channels_last(x->layout.dtype, 4, shape));
}

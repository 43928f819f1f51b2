/* The public operators, each a thin door to one of engine/ops. */
#include "api/api.h"
#include "ops/ops.h"

#include <inttypes.h>

enum { IGNORED_LABEL = -100 };

/* The formula is worked out inside a frame, and its value goes to *out. */
#define RETURN_VALUE(formula)                                                                      \
  do {                                                                                             \
    const etude_frame frame = etude_frame_open(context);                                           \
    return etude_frame_return(context, frame, (formula), out);                                     \
  } while (0)

#define UNARY(name, function)                                                                      \
  etude_status etude_tensor_##name(etude_context *context, etude_tensor *x, etude_tensor **out) {  \
    ETUDE_ENTER(context, x, out);                                                                  \
    RETURN_VALUE(etude_map(context, ETUDE_MAP_##function, x, NULL, NULL));                         \
  }

#define BINARY(name, function)                                                                     \
  etude_status etude_tensor_##name(etude_context *context, etude_tensor *a, etude_tensor *b,       \
                                   etude_tensor **out) {                                           \
    ETUDE_ENTER(context, a, b, out);                                                               \
    RETURN_VALUE(etude_map(context, ETUDE_MAP_##function, a, b, NULL));                            \
  }

UNARY(abs, ABS)
UNARY(exp, EXP)
UNARY(log, LOG)
UNARY(sqrt, SQRT)
UNARY(tanh, TANH)
UNARY(sigmoid, SIGMOID)
UNARY(relu, RELU)
UNARY(gelu, GELU)
UNARY(silu, SILU)

BINARY(add, ADD)
BINARY(sub, SUB)
BINARY(mul, MUL)
BINARY(div, DIV)
BINARY(pow, POW)
BINARY(minimum, MINIMUM)
BINARY(maximum, MAXIMUM)
BINARY(less, LT)

/* Counts it from 0. */
static etude_status check_axis(etude_context *context, const etude_tensor *x, int *axis) {
  const int rank = x->layout.rank;
  if (*axis < -rank || *axis >= rank)
    return etude_fail(&context->error, ETUDE_ERR_ARGUMENT, "%s has no axis %d",
                      etude_describe(&x->layout).text, *axis);
  if (*axis < 0) *axis += rank;
  return ETUDE_OK;
}

static etude_status check_at_least(etude_context *context, const char *what, int value, int least) {
  if (value >= least) return ETUDE_OK;
  return etude_fail(&context->error, ETUDE_ERR_ARGUMENT, "the %s is %d, but must be %d or more",
                    what, value, least);
}

static etude_status reduce(etude_context *context, etude_reduction kind, etude_tensor *x, int axis,
                           etude_tensor **out) {
  if (axis != ETUDE_EVERY_AXIS) ETUDE_TRY(check_axis(context, x, &axis));
  const unsigned axes = axis == ETUDE_EVERY_AXIS ? ETUDE_ALL_AXES : 1U << axis;
  RETURN_VALUE(etude_reduce(context, kind, x, axes, false));
}

etude_status etude_tensor_scale(etude_context *context, etude_tensor *x, double factor,
                                double offset, etude_tensor **out) {
  ETUDE_ENTER(context, x, out);
  const etude_frame frame = etude_frame_open(context);
  etude_tensor *scaled = etude_mul(context, x, etude_real(context, factor));
  return etude_frame_return(context, frame, etude_add(context, scaled, etude_real(context, offset)),
                            out);
}

etude_status etude_tensor_cast(etude_context *context, etude_tensor *x, etude_dtype dtype,
                               etude_tensor **out) {
  ETUDE_ENTER(context, x, out);
  etude_layout unused;
  ETUDE_TRY(etude_check_layout(&context->error, __func__, dtype, 0, NULL, &unused));
  RETURN_VALUE(etude_cast(context, x, dtype));
}

etude_status etude_tensor_assign(etude_context *context, etude_tensor *target,
                                 etude_tensor *source) {
  ETUDE_ENTER(context, target, source);
  const etude_frame frame = etude_frame_open(context);
  context->grad_enabled = false;
  etude_assign(context, target, source);
  return etude_frame_close(context, frame);
}

etude_status etude_tensor_detach(etude_context *context, etude_tensor *x, etude_tensor **out) {
  ETUDE_ENTER(context, x, out);
  RETURN_VALUE(etude_detach(context, x));
}

etude_status etude_tensor_reshape(etude_context *context, etude_tensor *x, int rank,
                                  const int64_t *shape, etude_tensor **out) {
  ETUDE_ENTER(context, x, out);
  int64_t known[ETUDE_MAX_RANK] = {0};
  etude_layout unused;
  for (int axis = 0; shape && axis < rank && axis < ETUDE_MAX_RANK; axis++)
    known[axis] = shape[axis] == -1 ? 1 : shape[axis];
  ETUDE_TRY(etude_check_layout(&context->error, __func__, x->layout.dtype, rank,
                               shape ? known : NULL, &unused));
  RETURN_VALUE(etude_reshape(context, x, rank, shape));
}

etude_status etude_tensor_transpose(etude_context *context, etude_tensor *x, int first, int second,
                                    etude_tensor **out) {
  ETUDE_ENTER(context, x, out);
  ETUDE_TRY(check_axis(context, x, &first));
  ETUDE_TRY(check_axis(context, x, &second));
  RETURN_VALUE(etude_transpose(context, x, first, second));
}

etude_status etude_tensor_narrow(etude_context *context, etude_tensor *x, int axis, int64_t start,
                                 int64_t count, etude_tensor **out) {
  ETUDE_ENTER(context, x, out);
  ETUDE_TRY(check_axis(context, x, &axis));
  if (start < 0 || count < 0 || count > x->layout.shape[axis] - start)
    return etude_fail(&context->error, ETUDE_ERR_ARGUMENT,
                      "axis %d of %s has no %" PRId64 " positions from %" PRId64, axis,
                      etude_describe(&x->layout).text, count, start);
  RETURN_VALUE(etude_slice(context, x, axis, start, count, 1));
}

etude_status etude_tensor_cat(etude_context *context, etude_tensor *const *pieces, size_t count,
                              int axis, etude_tensor **out) {
  ETUDE_ENTER(context, pieces, out);
  if (count == 0) return etude_fail(&context->error, ETUDE_ERR_ARGUMENT, "cat needs a piece");
  for (size_t i = 0; i < count; i++) ETUDE_NEED(&context->error, pieces[i]);
  ETUDE_TRY(check_axis(context, pieces[0], &axis));
  RETURN_VALUE(etude_cat(context, pieces, count, axis));
}

etude_status etude_tensor_sum(etude_context *context, etude_tensor *x, int axis,
                              etude_tensor **out) {
  ETUDE_ENTER(context, x, out);
  return reduce(context, ETUDE_REDUCE_SUM, x, axis, out);
}

etude_status etude_tensor_mean(etude_context *context, etude_tensor *x, int axis,
                               etude_tensor **out) {
  ETUDE_ENTER(context, x, out);
  return reduce(context, ETUDE_REDUCE_MEAN, x, axis, out);
}

etude_status etude_tensor_argmax(etude_context *context, etude_tensor *x, int axis,
                                 etude_tensor **out) {
  ETUDE_ENTER(context, x, out);
  ETUDE_TRY(check_axis(context, x, &axis));
  RETURN_VALUE(etude_arg_reduce(context, ETUDE_REDUCE_MAX, x, axis, false));
}

etude_status etude_tensor_matmul(etude_context *context, etude_tensor *a, etude_tensor *b,
                                 etude_tensor **out) {
  ETUDE_ENTER(context, a, b, out);
  RETURN_VALUE(etude_matmul(context, a, b));
}

etude_status etude_tensor_linear(etude_context *context, etude_tensor *x, etude_tensor *weight,
                                 etude_tensor *bias, etude_tensor **out) {
  ETUDE_ENTER(context, x, weight, out);
  RETURN_VALUE(etude_linear(context, x, weight, bias));
}

etude_status etude_tensor_conv2d(etude_context *context, etude_tensor *x, etude_tensor *weight,
                                 etude_tensor *bias, int stride, int padding, etude_tensor **out) {
  ETUDE_ENTER(context, x, weight, out);
  ETUDE_TRY(check_at_least(context, "stride", stride, 1));
  ETUDE_TRY(check_at_least(context, "padding", padding, 0));
  const etude_attributes by = {
      .groups = 1, .stride = {stride, stride}, .padding = {padding, padding}, .dilation = {1, 1}};
  RETURN_VALUE(etude_conv2d(context, x, weight, bias, by));
}

etude_status etude_tensor_max_pool2d(etude_context *context, etude_tensor *x, int window,
                                     int stride, etude_tensor **out) {
  ETUDE_ENTER(context, x, out);
  ETUDE_TRY(check_at_least(context, "window", window, 1));
  ETUDE_TRY(check_at_least(context, "stride", stride, 1));
  const etude_attributes by = {.window = {window, window}, .stride = {stride, stride}};
  RETURN_VALUE(etude_max_pool2d(context, x, by));
}

etude_status etude_tensor_embedding(etude_context *context, etude_tensor *ids, etude_tensor *weight,
                                    etude_tensor **out) {
  ETUDE_ENTER(context, ids, weight, out);
  RETURN_VALUE(etude_embedding(context, ids, weight));
}

etude_status etude_tensor_layer_norm(etude_context *context, etude_tensor *x, etude_tensor *weight,
                                     etude_tensor *bias, double eps, etude_tensor **out) {
  ETUDE_ENTER(context, x, out);
  RETURN_VALUE(etude_layer_norm(context, x, weight, bias, eps, false));
}

etude_status etude_tensor_softmax(etude_context *context, etude_tensor *x, int axis,
                                  etude_tensor **out) {
  ETUDE_ENTER(context, x, out);
  ETUDE_TRY(check_axis(context, x, &axis));
  RETURN_VALUE(etude_softmax(context, x, axis, false));
}

etude_status etude_tensor_mse_loss(etude_context *context, etude_tensor *x, etude_tensor *target,
                                   etude_tensor **out) {
  ETUDE_ENTER(context, x, target, out);
  RETURN_VALUE(etude_mse_loss(context, x, target, ETUDE_LOSS_MEAN));
}

etude_status etude_tensor_cross_entropy(etude_context *context, etude_tensor *logits,
                                        etude_tensor *target, etude_tensor **out) {
  ETUDE_ENTER(context, logits, target, out);
  RETURN_VALUE(etude_cross_entropy(context, logits, target, NULL, IGNORED_LABEL, ETUDE_LOSS_MEAN));
}

/* Making tensors, reading them, and their gradients. */
#include "api/api.h"
#include "ops/ops.h"
#include "tensor/loan.h"
#include "tensor/transfer.h"

#include <inttypes.h>

etude_status etude_tensor_new(etude_context *context, const void *data, etude_dtype dtype, int rank,
                              const int64_t *shape, etude_tensor **out) {
  etude_layout layout;
  ETUDE_ENTER(context, out);
  ETUDE_TRY(etude_check_layout(&context->error, __func__, dtype, rank, shape, &layout));
  if (etude_numel(&layout)) ETUDE_NEED(&context->error, data);
  const etude_frame frame = etude_frame_open(context);
  return etude_frame_return(context, frame, etude_from_host(context, layout, data), out);
}

static etude_status check_loan(etude_context *context, const etude_buffer *buffer,
                               etude_tensor **out, etude_layout *layout) {
  ETUDE_TRY(etude_admit(context, "etude_tensor_borrow"));
  if (!buffer->data || !out)
    return etude_fail(&context->error, ETUDE_ERR_ARGUMENT, "a buffer's data, or out, is NULL");
  return etude_check_layout(&context->error, "a buffer", buffer->dtype, buffer->rank, buffer->shape,
                            layout);
}

etude_status etude_tensor_borrow(etude_context *context, const etude_buffer *buffer,
                                 etude_tensor **out) {
  etude_buffer own;
  etude_layout layout;
  etude_status status = ETUDE_READ_SIZED(etude_error_for(context), etude_buffer, buffer, &own);
  if (!status) status = check_loan(context, &own, out, &layout);
  if (!status)
    return etude_borrow(context, layout, (etude_loan){own.data, own.release, own.user}, out);
  etude_call_release(own.release, own.user);
  return status;
}

etude_status etude_tensor_full(etude_context *context, double value, etude_dtype dtype, int rank,
                               const int64_t *shape, etude_tensor **out) {
  etude_layout layout;
  ETUDE_ENTER(context, out);
  ETUDE_TRY(etude_check_layout(&context->error, __func__, dtype, rank, shape, &layout));
  const etude_frame frame = etude_frame_open(context);
  etude_tensor *full = etude_full(context, layout, etude_real(context, value));
  return etude_frame_return(context, frame, full, out);
}

etude_status etude_tensor_normal(etude_context *context, double deviation, int rank,
                                 const int64_t *shape, etude_tensor **out) {
  etude_layout layout;
  ETUDE_ENTER(context, out);
  ETUDE_TRY(etude_check_layout(&context->error, __func__, ETUDE_FLOAT32, rank, shape, &layout));
  const etude_frame frame = etude_frame_open(context);
  etude_tensor *drawn = etude_draw(context, layout, ETUDE_RANDOM_NORMAL, (etude_scalar){.real = 0},
                                   (etude_scalar){.real = deviation});
  return etude_frame_return(context, frame, drawn, out);
}

etude_dtype etude_tensor_dtype(const etude_tensor *x) {
  return x->layout.dtype;
}

int etude_tensor_rank(const etude_tensor *x) {
  return x->layout.rank;
}

const int64_t *etude_tensor_shape(const etude_tensor *x) {
  return x->layout.shape;
}

etude_status etude_tensor_read(etude_context *context, etude_tensor *x, etude_dtype dtype,
                               void *data, size_t count) {
  etude_layout unused;
  ETUDE_ENTER(context, x);
  ETUDE_TRY(etude_check_layout(&context->error, __func__, dtype, 0, NULL, &unused));
  if (count != (size_t)etude_numel(&x->layout))
    return etude_fail(&context->error, ETUDE_ERR_ARGUMENT,
                      "%s: %s has %" PRId64 " elements, but there is room for %zu", __func__,
                      etude_describe(&x->layout).text, etude_numel(&x->layout), count);
  if (count) ETUDE_NEED(&context->error, data);
  return etude_to_host_as(context, x, dtype, data);
}

etude_status etude_tensor_item(etude_context *context, etude_tensor *x, double *out) {
  ETUDE_ENTER(context, x, out);
  return etude_read_real(context, x, out);
}

etude_status etude_synchronize(etude_context *context) {
  ETUDE_TRY(etude_admit(context, __func__));
  return etude_wait(context);
}

etude_status etude_tensor_set_requires_grad(etude_context *context, etude_tensor *x, bool wanted) {
  ETUDE_ENTER(context, x);
  return etude_set_requires_grad(context, x, wanted);
}

etude_status etude_tensor_backward(etude_context *context, etude_tensor *loss) {
  ETUDE_ENTER(context, loss);
  return etude_backward(context, loss, NULL);
}

etude_tensor *etude_tensor_grad(const etude_tensor *x) {
  return x ? x->grad : NULL;
}

bool etude_set_grad_enabled(etude_context *context, bool enabled) {
  if (etude_admit(context, __func__)) return false;
  const bool before = context->grad_enabled;
  context->grad_enabled = enabled;
  return before;
}

#include "tensor/transfer.h"

#include "distributed/shards.h"
#include "ops/ops.h"

etude_tensor *etude_from_host(etude_context *ctx, etude_layout layout, const void *elements) {
  etude_tensor *tensor = etude_new(ctx, layout);
  if (etude_failed(ctx)) return tensor;

  etude_storage *storage = tensor->storage;
  storage->address = etude_pool_take(ctx, storage->bytes);
  if (!storage->address)
    return etude_abandon(ctx,
                         etude_fail(&ctx->error, ETUDE_ERR_MEMORY, "out of memory for %s on the %s",
                                    etude_describe(&layout).text, ctx->backend->name));
  if (!storage->bytes) return tensor;

  ctx->tape.uploaded_bytes += storage->bytes;
  const etude_status status =
      ctx->backend->functions->upload(ctx->backend, storage->address, elements, storage->bytes);
  return status ? etude_abandon(ctx, status) : tensor;
}

static etude_status download(etude_context *ctx, const etude_tensor *tensor, void *elements) {
  ETUDE_TRY(etude_wait(ctx));
  if (tensor->storage->lost)
    return etude_fail(&ctx->error, ETUDE_ERR_ARGUMENT,
                      "this %s has no value, because the run that was to compute it failed",
                      etude_describe(&tensor->layout).text);

  const size_t bytes = etude_tensor_bytes(tensor);
  if (!bytes) return ETUDE_OK;
  const size_t offset = (size_t)tensor->offset * etude_dtype_bytes(tensor->layout.dtype);
  return ctx->backend->functions->download(ctx->backend, elements,
                                           tensor->storage->address + offset, bytes);
}

etude_status etude_to_host(etude_context *ctx, etude_tensor *tensor, void *elements) {
  const etude_frame frame = etude_frame_open(ctx);
  ctx->grad_enabled = false;
  if (ctx->tracer)
    etude_reject(ctx, "a model that is being traced cannot read a tensor's value, since a program "
                      "has no branches; choose with etude.where instead");
  etude_require_own(ctx, tensor);
  if (tensor->storage->awaits_commit) tensor = etude_clone(ctx, tensor); /* which brings it on */
  const etude_tensor *ordered = etude_as_row_major(ctx, etude_gathered(ctx, tensor));
  if (!etude_failed(ctx)) etude_abandon(ctx, download(ctx, ordered, elements));
  return etude_frame_close(ctx, frame);
}

etude_status etude_to_host_as(etude_context *ctx, etude_tensor *tensor, etude_dtype dtype,
                              void *elements) {
  const etude_frame frame = etude_frame_open(ctx);
  ctx->grad_enabled = false;
  etude_tensor *converted = etude_cast(ctx, tensor, dtype);
  if (!etude_failed(ctx)) etude_abandon(ctx, etude_to_host(ctx, converted, elements));
  return etude_frame_close(ctx, frame);
}

etude_status etude_read_real(etude_context *ctx, etude_tensor *tensor, double *value) {
  if (etude_numel(&tensor->layout) != 1)
    return etude_fail(&ctx->error, ETUDE_ERR_ARGUMENT, "one number is needed, but the tensor is %s",
                      etude_describe(&tensor->layout).text);
  _Alignas(double) char element[sizeof(double)];
  ETUDE_TRY(etude_to_host(ctx, tensor, element));
  *value = etude_load_real(tensor->layout.dtype, element, 0);
  return ETUDE_OK;
}

#include "tensor/tensor.h"

#include "tensor/context.h"
#include "tensor/graph.h"
#include "tensor/loan.h"

etude_tensor *etude_tensor_retain(etude_tensor *tensor) {
  if (tensor) tensor->references++;
  return tensor;
}

void etude_storage_free_if_unused(etude_context *ctx, etude_storage *storage) {
  if (storage->holders || storage->buffer != ETUDE_OFF_TAPE) return;
  etude_tensor_release(ctx, storage->part);
  if (etude_is_borrowed(storage))
    etude_loan_end(&storage->loan);
  else if (storage->address)
    etude_pool_give_back(ctx, storage->address, storage->bytes);
  if (storage->older) storage->older->newer = storage->newer;
  *(storage->newer ? &storage->newer->older : &ctx->newest_storage) = storage->older;
  etude_free(&ctx->allocator, storage);
}

void etude_tensor_release(etude_context *ctx, etude_tensor *tensor) {
  if (!tensor || tensor == &ctx->frames.invalid || --tensor->references) return;
  etude_origin_release(ctx, tensor->origin);
  etude_tensor_release(ctx, tensor->grad);
  etude_tensor_release(ctx, tensor->count);
  if (tensor->storage) {
    tensor->storage->holders--;
    etude_storage_free_if_unused(ctx, tensor->storage);
  }
  etude_free(&ctx->allocator, tensor);
}

void etude_tensor_release_collected(etude_context *ctx, etude_tensor *tensor) {
  if (!tensor || !ctx->tape.nodes.count) {
    etude_tensor_release(ctx, tensor);
  } else if (tensor->collected++ == 0) {
    tensor->next_collected = ctx->tape.collected;
    ctx->tape.collected = tensor;
  }
}

void etude_tensor_store(etude_context *ctx, etude_tensor **slot, etude_tensor *tensor) {
  etude_tensor *old = *slot;
  *slot = etude_tensor_retain(tensor);
  etude_tensor_release(ctx, old);
}

bool etude_tensor_is_whole(const etude_tensor *tensor) {
  return etude_tensor_bytes(tensor) == tensor->storage->bytes && etude_is_dense(&tensor->layout);
}

/* Returns NULL once the frame has failed. */
static etude_tensor *new_value(etude_context *ctx, const etude_layout *layout) {
  if (etude_failed(ctx)) return NULL;
  etude_frames *frames = &ctx->frames;
  etude_tensor *tensor = NULL;
  if (ETUDE_RESERVE(&ctx->allocator, &frames->values, 1))
    tensor = etude_allocate(&ctx->allocator, 1, sizeof *tensor);
  if (!tensor) {
    etude_abandon(ctx, etude_out_of_memory(ctx, "a tensor"));
    return NULL;
  }
  tensor->layout = *layout;
  tensor->references = 1;
  frames->values.items[frames->values.count++] = tensor;
  return tensor;
}

bool etude_require_own(etude_context *ctx, const etude_tensor *tensor) {
  if (tensor->storage && tensor->storage->owner != ctx && !etude_failed(ctx))
    etude_reject(ctx, "this %s belongs to another context", etude_describe(&tensor->layout).text);
  return !etude_failed(ctx);
}

/* Axes of size 0 count as 1, so that no product of any of the sizes can overflow later. */
bool etude_require_room(etude_context *ctx, const etude_layout *layout) {
  if (etude_failed(ctx)) return false;
  double bytes = (double)etude_dtype_bytes(layout->dtype);
  for (int axis = 0; axis < layout->rank; axis++)
    if (layout->shape[axis] > 1) bytes *= (double)layout->shape[axis];

  const double limit = (double)ctx->backend->memory_bytes;
  if (bytes <= limit) return true;
  etude_abandon(ctx, etude_fail(&ctx->error, ETUDE_ERR_MEMORY,
                                "out of memory: %s needs %s, but the device has %s in all",
                                etude_describe(layout).text, etude_describe_bytes(bytes).text,
                                etude_describe_bytes(limit).text));
  return false;
}

etude_tensor *etude_new(etude_context *ctx, etude_layout layout) {
  etude_tensor *tensor = new_value(ctx, &layout);
  if (!tensor || !etude_require_room(ctx, &layout)) return etude_invalid(ctx);

  tensor->storage = etude_allocate(&ctx->allocator, 1, sizeof *tensor->storage);
  if (!tensor->storage) return etude_abandon(ctx, etude_out_of_memory(ctx, "a tensor"));
  *tensor->storage = (etude_storage){
      .owner = ctx,
      .bytes = etude_tensor_bytes(tensor),
      .holders = 1,
      .buffer = ETUDE_OFF_TAPE,
      .older = ctx->newest_storage,
  };
  if (ctx->newest_storage) ctx->newest_storage->newer = tensor->storage;
  ctx->newest_storage = tensor->storage;
  return tensor;
}

etude_tensor *etude_alias(etude_context *ctx, const etude_tensor *source, etude_layout layout,
                          int64_t offset) {
  etude_tensor *tensor = etude_require_own(ctx, source) ? new_value(ctx, &layout) : NULL;
  if (!tensor) return etude_invalid(ctx);
  tensor->number = source->number;
  tensor->storage = source->storage;
  tensor->offset = offset;
  tensor->detached = true;
  if (tensor->storage) tensor->storage->holders++;
  if (ctx->tracer) ctx->tracer->alias(ctx, source, tensor);
  return tensor;
}

static etude_tensor *new_number(etude_context *ctx, etude_dtype dtype, etude_scalar value) {
  etude_tensor *tensor = new_value(ctx, &(etude_layout){.dtype = dtype});
  if (!tensor) return etude_invalid(ctx);
  tensor->number = value;
  return tensor;
}

etude_tensor *etude_real(etude_context *ctx, double value) {
  return new_number(ctx, ETUDE_FLOAT64, (etude_scalar){.real = value});
}

etude_tensor *etude_integer(etude_context *ctx, int64_t value) {
  return new_number(ctx, ETUDE_INT64, (etude_scalar){.integer = value});
}

etude_tensor *etude_boolean(etude_context *ctx, bool value) {
  return new_number(ctx, ETUDE_BOOL, (etude_scalar){.integer = value});
}

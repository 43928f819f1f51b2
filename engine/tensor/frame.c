#include "tensor/frame.h"

#include "tensor/context.h"

etude_frame etude_frame_open(etude_context *ctx) {
  if (ctx->frames.depth++ == 0 && etude_tape_is_full(ctx)) etude_abandon(ctx, etude_tape_run(ctx));
  return (etude_frame){ctx->frames.values.count, ctx->grad_enabled};
}

etude_status etude_frame_close(etude_context *ctx, etude_frame frame) {
  etude_frames *frames = &ctx->frames;
  while (frames->values.count > frame.first_value)
    etude_tensor_release(ctx, frames->values.items[--frames->values.count]);
  ctx->grad_enabled = frame.grad_enabled;

  const etude_status status = frames->failure;
  if (--frames->depth == 0) frames->failure = ETUDE_OK;
  return status;
}

etude_status etude_frame_return(etude_context *ctx, etude_frame frame, etude_tensor *value,
                                etude_tensor **out) {
  if (!etude_failed(ctx)) *out = etude_tensor_retain(value);
  return etude_frame_close(ctx, frame);
}

bool etude_failed(const etude_context *ctx) {
  return ctx->frames.failure != ETUDE_OK;
}

etude_tensor *etude_invalid(etude_context *ctx) {
  ctx->frames.invalid = (etude_tensor){.layout.dtype = ETUDE_FLOAT32, .references = 1};
  return &ctx->frames.invalid;
}

etude_tensor *etude_abandon(etude_context *ctx, etude_status status) {
  if (!etude_failed(ctx)) ctx->frames.failure = status;
  return etude_invalid(ctx);
}

etude_tensor *etude_reject(etude_context *ctx, const char *format, ...) {
  if (etude_failed(ctx)) return etude_invalid(ctx);
  va_list arguments;
  va_start(arguments, format);
  etude_explain_list(&ctx->error, format, arguments);
  va_end(arguments);
  return etude_abandon(ctx, ETUDE_ERR_ARGUMENT);
}

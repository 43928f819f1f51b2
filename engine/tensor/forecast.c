#include "tensor/forecast.h"

#include "tensor/context.h"

etude_status etude_tape_forecast(etude_context *ctx, size_t *bytes) {
  const etude_plan *plan = NULL;
  const etude_status status = etude_plan_for_tape(ctx, &plan);
  if (!status) {
    *bytes = ctx->pool.live_bytes + plan->arena_bytes;
    for (int i = 0; i < (int)ctx->tape.buffers.count; i++) {
      const etude_storage *storage = ctx->tape.buffers.items[i];
      if (plan->buffers[i].home == ETUDE_HOME_POOL && !storage->address) *bytes += storage->bytes;
    }
  }
  etude_tape_reset(ctx, false);
  return status;
}

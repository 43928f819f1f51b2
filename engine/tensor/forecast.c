#include "tensor/forecast.h"

#include "tensor/context.h"

etude_status etude_tape_forecast(etude_context *ctx, etude_forecast *out) {
  const etude_plan *plan = NULL;
  const etude_status status = etude_plan_for_tape(ctx, &plan);
  if (!status) {
    *out = (etude_forecast){.bytes = ctx->pool.live_bytes + plan->arena_bytes};
    for (int i = 0; i < (int)ctx->tape.buffers.count; i++) {
      const etude_storage *storage = ctx->tape.buffers.items[i];
      if (plan->buffers[i].home == ETUDE_HOME_POOL && !storage->address)
        out->bytes += storage->bytes;
      out->lent_bytes += plan->buffers[i].lent;
    }
  }
  etude_tape_reset(ctx, false);
  return status;
}

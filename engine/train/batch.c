/* One training batch. */
#include "tensor/graph.h"
#include "train/loop.h"

static etude_status backward(etude_trainer *trainer) {
  etude_state *state = &trainer->state;
  if (!state->loss || !state->loss->requires_grad)
    return etude_fail(&state->ctx->error, ETUDE_ERR_ARGUMENT,
                      "the loss depends on no parameter that requires a gradient; was something "
                      "detached, frozen, or computed under no_grad?");
  ETUDE_TRY(etude_backward(state->ctx, state->loss, NULL));

  /* Surgery can come at any event. Its new parameters show here, at no cost to a steady step. */
  return state->ctx->met_new_leaf ? etude_loop_act(trainer, ETUDE_ACTION_BIND) : ETUDE_OK;
}

static etude_status compute_gradients(etude_trainer *trainer) {
  ETUDE_TRY(etude_loop_raise(trainer, ETUDE_EVENT_BEFORE_FORWARD));
  ETUDE_TRY(etude_loop_act(trainer, ETUDE_ACTION_FORWARD));
  ETUDE_TRY(etude_loop_raise(trainer, ETUDE_EVENT_AFTER_FORWARD));

  ETUDE_TRY(etude_loop_raise(trainer, ETUDE_EVENT_BEFORE_LOSS));
  ETUDE_TRY(etude_loop_act(trainer, ETUDE_ACTION_LOSS));
  ETUDE_TRY(etude_loop_raise(trainer, ETUDE_EVENT_AFTER_LOSS));

  ETUDE_TRY(etude_loop_raise(trainer, ETUDE_EVENT_BEFORE_BACKWARD));
  ETUDE_TRY(backward(trainer));
  ETUDE_TRY(etude_loop_raise(trainer, ETUDE_EVENT_AFTER_BACKWARD));
  return etude_loop_act(trainer, ETUDE_ACTION_MEASURE);
}

etude_status etude_loop_train_batch(etude_trainer *trainer) {
  etude_context *ctx = trainer->state.ctx;
  ETUDE_TRY(etude_loop_raise(trainer, ETUDE_EVENT_AFTER_DATALOADER));
  ETUDE_TRY(etude_loop_raise(trainer, ETUDE_EVENT_BATCH_START));
  ETUDE_TRY(etude_loop_act(trainer, ETUDE_ACTION_SETTLE));

  ETUDE_TRY(etude_loop_raise(trainer, ETUDE_EVENT_BEFORE_TRAIN_BATCH));
  for (size_t i = 0; i < trainer->optimizers.count; i++)
    etude_optimizer_zero_grad(ctx, trainer->optimizers.items[i]);
  ETUDE_TRY(compute_gradients(trainer));
  ETUDE_TRY(etude_loop_raise(trainer, ETUDE_EVENT_AFTER_TRAIN_BATCH));

  ETUDE_TRY(etude_optimizers_step(ctx, trainer->optimizers.items, trainer->optimizers.count));
  const etude_status status = etude_wait(ctx);
  if (!status) return ETUDE_OK;
  return etude_fail(&ctx->error, status, "%s (in batch %lld of the run)", ctx->error.message,
                    (long long)trainer->state.timestamp.batch + 1);
}

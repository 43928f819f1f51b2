/* Making a trainer, and its two ways of calling out. */
#include "train/loop.h"

static const double FIRST_LOSS_SCALE = 65536;

#define ACTION_NAME(name, text) text,
const char *const etude_action_names[] = {ETUDE_ACTION_MAP(ACTION_NAME)};

etude_status etude_trainer_open(etude_context *ctx, etude_workload workload, etude_trainer **out) {
  etude_trainer *trainer = etude_allocate(&ctx->allocator, 1, sizeof *trainer);
  if (!trainer) return etude_out_of_memory(ctx, "a trainer");
  trainer->workload = workload;
  trainer->progress.loss_scale = FIRST_LOSS_SCALE;
  trainer->state = (etude_state){
      .ctx = ctx,
      .event = ETUDE_NO_EVENT,
      .batches_per_epoch = ETUDE_UNKNOWN_LENGTH,
      .pass = ETUDE_TRAINING,
      .precision = ETUDE_FLOAT32,
  };
  *out = trainer;
  return ETUDE_OK;
}

void etude_trainer_close(etude_trainer *trainer) {
  if (!trainer) return;
  etude_context *ctx = trainer->state.ctx;
  etude_tensor_release_collected(ctx, trainer->state.loss);
  etude_listeners_close(&trainer->listeners, ctx);
  etude_free(&ctx->allocator, trainer->optimizers.items);
  etude_free(&ctx->allocator, trainer->evaluators.items);
  etude_free(&ctx->allocator, trainer->evaluated_at.items);
  etude_free(&ctx->allocator, trainer);
}

etude_status etude_trainer_add_optimizer(etude_trainer *trainer, etude_optimizer *optimizer) {
  etude_context *ctx = trainer->state.ctx;
  if (!ETUDE_RESERVE(&ctx->allocator, &trainer->optimizers, 1))
    return etude_out_of_memory(ctx, "an optimizer");
  trainer->optimizers.items[trainer->optimizers.count++] = optimizer;
  return ETUDE_OK;
}

etude_status etude_trainer_add_evaluator(etude_trainer *trainer, etude_evaluator evaluator) {
  etude_context *ctx = trainer->state.ctx;
  if (evaluator.interval.value < 0)
    return etude_loop_refuse(trainer, "eval_interval must not be negative");
  if (!ETUDE_RESERVE(&ctx->allocator, &trainer->evaluators, 1) ||
      !ETUDE_RESERVE(&ctx->allocator, &trainer->evaluated_at, 1))
    return etude_out_of_memory(ctx, "an evaluator");
  trainer->evaluators.items[trainer->evaluators.count++] = evaluator;
  trainer->evaluated_at.items[trainer->evaluated_at.count++] = -1;
  return ETUDE_OK;
}

void etude_trainer_clear_evaluators(etude_trainer *trainer) {
  trainer->evaluators.count = trainer->evaluated_at.count = 0;
}

etude_status etude_trainer_raise(etude_trainer *trainer, etude_event event) {
  return etude_listeners_raise(&trainer->listeners, &trainer->state, event);
}

etude_status etude_loop_refuse(etude_trainer *trainer, const char *reason) {
  return etude_fail(&trainer->state.ctx->error, ETUDE_ERR_ARGUMENT, "%s", reason);
}

etude_status etude_loop_ask(etude_trainer *trainer, etude_action action, int64_t index,
                            etude_answer *answer) {
  etude_state *state = &trainer->state;
  etude_context *ctx = state->ctx;
  const etude_dtype outer_precision = ctx->precision;
  if (action == ETUDE_ACTION_FORWARD || action == ETUDE_ACTION_LOSS)
    ctx->precision = state->precision;
  const uint64_t occasion = etude_hash_text(etude_action_names[action]);
  const etude_random_place outer = etude_enter_random_place(state, 0, occasion);

  *answer = (etude_answer){0};
  const etude_status status =
      trainer->workload.act(state, action, index, answer, trainer->workload.user);
  etude_random_leave(ctx, outer);
  ctx->precision = outer_precision;
  return status;
}

etude_status etude_loop_act(etude_trainer *trainer, etude_action action) {
  etude_answer ignored;
  return etude_loop_ask(trainer, action, trainer->state.pass, &ignored);
}

etude_status etude_loop_select(etude_trainer *trainer, int64_t index, int64_t *rows) {
  etude_answer piece;
  ETUDE_TRY(etude_loop_ask(trainer, ETUDE_ACTION_SELECT, index, &piece));
  trainer->state.first_row = piece.first;
  if (rows) *rows = piece.second;
  return ETUDE_OK;
}

etude_status etude_loop_end_pass(etude_trainer *trainer, etude_status status) {
  trainer->state.first_row = 0;
  if (!status) return etude_loop_act(trainer, ETUDE_ACTION_END_PASS);
  etude_context *ctx = trainer->state.ctx;
  const etude_error first = ctx->error;
  (void)etude_loop_act(trainer, ETUDE_ACTION_END_PASS);
  ctx->error = first;
  return status;
}

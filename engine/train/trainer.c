/* Making a trainer, and its two ways of calling out. */
#include "train/loop.h"

#define ACTION_NAME(name, text) text,
const char *const etude_action_names[] = {ETUDE_ACTION_MAP(ACTION_NAME)};

etude_status etude_trainer_open(etude_context *ctx, etude_workload workload, etude_trainer **out) {
  etude_trainer *trainer = etude_allocate(&ctx->allocator, 1, sizeof *trainer);
  if (!trainer) return etude_out_of_memory(ctx, "a trainer");
  trainer->workload = workload;
  trainer->state = (etude_state){
      .ctx = ctx,
      .event = ETUDE_NO_EVENT,
      .batches_per_epoch = ETUDE_UNKNOWN_LENGTH,
      .evaluator = ETUDE_TRAINING,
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
  etude_free(&ctx->allocator, trainer);
}

etude_status etude_trainer_add_optimizer(etude_trainer *trainer, etude_optimizer *optimizer) {
  etude_context *ctx = trainer->state.ctx;
  if (!ETUDE_RESERVE(&ctx->allocator, &trainer->optimizers, 1))
    return etude_out_of_memory(ctx, "an optimizer");
  trainer->optimizers.items[trainer->optimizers.count++] = optimizer;
  return ETUDE_OK;
}

etude_status etude_trainer_add_evaluator(etude_trainer *trainer, etude_time interval) {
  etude_context *ctx = trainer->state.ctx;
  if (interval.value < 0)
    return etude_fail(&ctx->error, ETUDE_ERR_ARGUMENT, "eval_interval must not be negative");
  if (!ETUDE_RESERVE(&ctx->allocator, &trainer->evaluators, 1))
    return etude_out_of_memory(ctx, "an evaluator");
  trainer->evaluators.items[trainer->evaluators.count++] = (etude_evaluator){interval, -1};
  return ETUDE_OK;
}

etude_status etude_trainer_init(etude_trainer *trainer) {
  ETUDE_TRY(etude_loop_raise(trainer, ETUDE_EVENT_INIT));
  ETUDE_TRY(etude_loop_raise(trainer, ETUDE_EVENT_BEFORE_LOAD));
  return etude_loop_raise(trainer, ETUDE_EVENT_AFTER_LOAD);
}

void etude_trainer_count_batch(etude_trainer *trainer, int64_t samples, int64_t tokens) {
  trainer->batch = (etude_batch_count){true, samples, tokens};
}

etude_status etude_loop_raise(etude_trainer *trainer, etude_event event) {
  return etude_listeners_raise(&trainer->listeners, &trainer->state, event);
}

etude_status etude_loop_act(etude_trainer *trainer, etude_action action) {
  const uint64_t occasion = etude_hash_text(etude_action_names[action]);
  const etude_random_place outer = etude_enter_random_place(&trainer->state, 0, occasion);
  const etude_status status = trainer->workload.act(trainer, action, trainer->workload.user);
  etude_random_leave(trainer->state.ctx, outer);
  return status;
}

etude_status etude_loop_fetch(etude_trainer *trainer) {
  trainer->batch = (etude_batch_count){0};
  return etude_loop_act(trainer, ETUDE_ACTION_FETCH);
}

etude_status etude_loop_end_pass(etude_trainer *trainer, etude_status status) {
  if (!status) return etude_loop_act(trainer, ETUDE_ACTION_END_PASS);
  etude_context *ctx = trainer->state.ctx;
  const etude_error first = ctx->error;
  (void)etude_loop_act(trainer, ETUDE_ACTION_END_PASS);
  ctx->error = first;
  return status;
}

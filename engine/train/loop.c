/* Making a trainer, and its two ways of calling out. */
#include "train/parts.h"

static const double FIRST_LOSS_SCALE = 65536;

#define ACTION_NAME(name, text) text,
const char *const etude_action_names[] = {ETUDE_ACTION_MAP(ACTION_NAME)};

etude_status etude_loop_open(etude_context *ctx, etude_workload workload, etude_loop **out) {
  etude_loop *loop = etude_allocate(&ctx->allocator, 1, sizeof *loop);
  if (!loop) return etude_out_of_memory(ctx, "a trainer");
  loop->workload = workload;
  loop->progress.loss_scale = FIRST_LOSS_SCALE;
  loop->state = (etude_state){
      .ctx = ctx,
      .event = ETUDE_NO_EVENT,
      .batches_per_epoch = ETUDE_UNKNOWN_LENGTH,
      .pass = ETUDE_TRAINING,
      .precision = ETUDE_FLOAT32,
  };
  *out = loop;
  return ETUDE_OK;
}

void etude_loop_close(etude_loop *loop) {
  if (!loop) return;
  etude_context *ctx = loop->state.ctx;
  etude_tensor_release_collected(ctx, loop->state.loss);
  etude_listeners_close(&loop->listeners, ctx);
  etude_free(&ctx->allocator, loop->optimizers.items);
  etude_free(&ctx->allocator, loop->evaluators.items);
  etude_free(&ctx->allocator, loop->evaluated_at.items);
  etude_free(&ctx->allocator, loop);
}

etude_status etude_loop_add_optimizer(etude_loop *loop, etude_optimizer *optimizer) {
  etude_context *ctx = loop->state.ctx;
  if (!ETUDE_RESERVE(&ctx->allocator, &loop->optimizers, 1))
    return etude_out_of_memory(ctx, "an optimizer");
  loop->optimizers.items[loop->optimizers.count++] = optimizer;
  return ETUDE_OK;
}

etude_status etude_loop_add_evaluator(etude_loop *loop, etude_evaluator evaluator) {
  etude_context *ctx = loop->state.ctx;
  if (evaluator.interval.value < 0)
    return etude_loop_refuse(loop, "eval_interval must not be negative");
  if (!ETUDE_RESERVE(&ctx->allocator, &loop->evaluators, 1) ||
      !ETUDE_RESERVE(&ctx->allocator, &loop->evaluated_at, 1))
    return etude_out_of_memory(ctx, "an evaluator");
  loop->evaluators.items[loop->evaluators.count++] = evaluator;
  loop->evaluated_at.items[loop->evaluated_at.count++] = -1;
  return ETUDE_OK;
}

void etude_loop_clear_evaluators(etude_loop *loop) {
  loop->evaluators.count = loop->evaluated_at.count = 0;
}

etude_status etude_loop_raise(etude_loop *loop, etude_event event) {
  return etude_listeners_raise(&loop->listeners, &loop->state, event);
}

etude_status etude_loop_refuse(etude_loop *loop, const char *reason) {
  return etude_fail(&loop->state.ctx->error, ETUDE_ERR_ARGUMENT, "%s", reason);
}

etude_status etude_loop_ask(etude_loop *loop, etude_action action, int64_t index,
                            etude_answer *answer) {
  etude_state *state = &loop->state;
  etude_context *ctx = state->ctx;
  const etude_dtype outer_precision = ctx->precision;
  if (action == ETUDE_ACTION_FORWARD || action == ETUDE_ACTION_LOSS)
    ctx->precision = state->precision;
  const uint64_t occasion = etude_hash_text(etude_action_names[action]);
  const etude_random_place outer = etude_enter_random_place(state, 0, occasion);

  *answer = (etude_answer){0};
  const etude_status status = loop->workload.act(state, action, index, answer, loop->workload.user);
  etude_random_leave(ctx, outer);
  ctx->precision = outer_precision;
  return status;
}

etude_status etude_loop_act(etude_loop *loop, etude_action action) {
  etude_answer ignored;
  return etude_loop_ask(loop, action, loop->state.pass, &ignored);
}

etude_status etude_loop_select(etude_loop *loop, int64_t index, int64_t *rows) {
  etude_answer piece;
  ETUDE_TRY(etude_loop_ask(loop, ETUDE_ACTION_SELECT, index, &piece));
  loop->state.first_row = piece.first;
  loop->state.ctx->ranks.is_filler = index != ETUDE_WHOLE_BATCH && piece.second == 0;
  if (rows) *rows = piece.second;
  return ETUDE_OK;
}

etude_status etude_loop_fetch(etude_loop *loop, etude_answer *batch) {
  ETUDE_TRY(etude_loop_ask(loop, ETUDE_ACTION_FETCH, loop->state.pass, batch));
  loop->state.first_row = batch->third;
  return ETUDE_OK;
}

etude_status etude_loop_end_pass(etude_loop *loop, etude_status status) {
  etude_context *ctx = loop->state.ctx;
  loop->state.first_row = 0;
  ctx->ranks.is_filler = false;
  if (!etude_ranks_break(ctx, status)) return etude_loop_act(loop, ETUDE_ACTION_END_PASS);
  const etude_error first = ctx->error;
  (void)etude_loop_act(loop, ETUDE_ACTION_END_PASS);
  ctx->error = first;
  return status;
}

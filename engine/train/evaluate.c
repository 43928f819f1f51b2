/* Evaluation, on its own or when it falls due in a fit. */
#include "train/loop.h"

static etude_status evaluate_batch(etude_trainer *trainer, double start) {
  etude_state *state = &trainer->state;
  ETUDE_TRY(etude_loop_raise(trainer, ETUDE_EVENT_EVAL_BATCH_START));
  ETUDE_TRY(etude_loop_raise(trainer, ETUDE_EVENT_EVAL_BEFORE_FORWARD));
  ETUDE_TRY(etude_loop_act(trainer, ETUDE_ACTION_FORWARD));
  ETUDE_TRY(etude_loop_raise(trainer, ETUDE_EVENT_EVAL_AFTER_FORWARD));
  ETUDE_TRY(etude_loop_act(trainer, ETUDE_ACTION_MEASURE));
  ETUDE_TRY(etude_wait(state->ctx));

  etude_timestamp_add_batch(&state->eval_timestamp, trainer->batch.samples, trainer->batch.tokens,
                            etude_seconds_now() - start);
  return etude_loop_raise(trainer, ETUDE_EVENT_EVAL_BATCH_END);
}

static etude_status run_pass(etude_trainer *trainer) {
  ETUDE_TRY(etude_loop_act(trainer, ETUDE_ACTION_BEGIN_PASS));
  ETUDE_TRY(etude_loop_raise(trainer, ETUDE_EVENT_EVAL_START));
  for (;;) {
    const double start = etude_seconds_now();
    ETUDE_TRY(etude_loop_fetch(trainer));
    if (!trainer->batch.fetched) break;
    ETUDE_TRY(evaluate_batch(trainer, start));
  }
  ETUDE_TRY(etude_loop_act(trainer, ETUDE_ACTION_LOG_PASS));
  return etude_loop_raise(trainer, ETUDE_EVENT_EVAL_END);
}

static etude_status evaluate(etude_trainer *trainer, int evaluator) {
  etude_state *state = &trainer->state;
  const bool grad_was_enabled = state->ctx->grad_enabled;
  const etude_batch_count training_batch = trainer->batch;
  state->ctx->grad_enabled = false;
  state->evaluator = evaluator;
  state->eval_timestamp = (etude_timestamp){0};

  const etude_status status = etude_loop_end_pass(trainer, run_pass(trainer));
  state->evaluator = ETUDE_TRAINING;
  state->ctx->grad_enabled = grad_was_enabled;
  trainer->batch = training_batch;
  return status;
}

static etude_status check_due(const etude_state *state, const etude_evaluator *evaluator,
                              etude_event event, bool *due) {
  etude_time interval;
  ETUDE_TRY(etude_state_resolve(state, evaluator->interval, &interval));
  if (event == ETUDE_EVENT_FIT_END)
    *due = evaluator->interval.value > 0 && evaluator->evaluated_at != state->timestamp.batch;
  else
    *due = etude_interval_passed(interval, &state->previous_timestamp, &state->timestamp);
  return ETUDE_OK;
}

etude_status etude_loop_evaluate_due(etude_trainer *trainer, etude_event event) {
  bool begun = false;
  for (size_t i = 0; i < trainer->evaluators.count; i++) {
    bool due = false;
    ETUDE_TRY(check_due(&trainer->state, &trainer->evaluators.items[i], event, &due));
    if (!due) continue;
    if (!begun) ETUDE_TRY(etude_loop_raise(trainer, ETUDE_EVENT_EVAL_BEFORE_ALL));
    begun = true;
    ETUDE_TRY(evaluate(trainer, (int)i));
    trainer->evaluators.items[i].evaluated_at = trainer->state.timestamp.batch;
  }
  return begun ? etude_loop_raise(trainer, ETUDE_EVENT_EVAL_AFTER_ALL) : ETUDE_OK;
}

etude_status etude_trainer_eval(etude_trainer *trainer, int first, int count) {
  etude_state *state = &trainer->state;
  if (trainer->in_batch || state->evaluator != ETUDE_TRAINING)
    return etude_fail(&state->ctx->error, ETUDE_ERR_ARGUMENT,
                      "eval cannot be called inside a batch or another evaluation; call it at "
                      "batch_end or epoch_end");
  ETUDE_TRY(etude_loop_raise(trainer, ETUDE_EVENT_EVAL_STANDALONE_START));
  for (int i = 0; i < count; i++) ETUDE_TRY(evaluate(trainer, first + i));
  return etude_loop_raise(trainer, ETUDE_EVENT_EVAL_STANDALONE_END);
}

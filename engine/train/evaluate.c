/* Passes without gradients: evaluation, alone or when due in a fit, and prediction. */
#include "train/loop.h"

typedef struct pass_events {
  etude_event start, batch_start, before_forward, after_forward, batch_end, end;
} pass_events;

static const pass_events EVALUATION = {
    ETUDE_EVENT_EVAL_START,         ETUDE_EVENT_EVAL_BATCH_START, ETUDE_EVENT_EVAL_BEFORE_FORWARD,
    ETUDE_EVENT_EVAL_AFTER_FORWARD, ETUDE_EVENT_EVAL_BATCH_END,   ETUDE_EVENT_EVAL_END,
};

static const pass_events PREDICTION = {
    ETUDE_EVENT_PREDICT_START,          ETUDE_EVENT_PREDICT_BATCH_START,
    ETUDE_EVENT_PREDICT_BEFORE_FORWARD, ETUDE_EVENT_PREDICT_AFTER_FORWARD,
    ETUDE_EVENT_PREDICT_BATCH_END,      ETUDE_EVENT_PREDICT_END,
};

static etude_status run_batch(etude_trainer *trainer, const pass_events *events) {
  ETUDE_TRY(etude_trainer_raise(trainer, events->batch_start));
  etude_answer split;
  ETUDE_TRY(etude_loop_ask(trainer, ETUDE_ACTION_SPLIT, trainer->state.pass, &split));
  for (int64_t index = 0; index < split.first; index++) {
    ETUDE_TRY(etude_loop_select(trainer, index, NULL));
    ETUDE_TRY(etude_trainer_raise(trainer, events->before_forward));
    ETUDE_TRY(etude_loop_act(trainer, ETUDE_ACTION_FORWARD));
    ETUDE_TRY(etude_trainer_raise(trainer, events->after_forward));
    ETUDE_TRY(etude_loop_act(trainer, ETUDE_ACTION_MEASURE));
    ETUDE_TRY(etude_flush(trainer->state.ctx));
  }
  ETUDE_TRY(etude_loop_select(trainer, ETUDE_WHOLE_BATCH, NULL));
  return etude_wait(trainer->state.ctx);
}

static etude_status read_pass(etude_trainer *trainer) {
  etude_state *state = &trainer->state;
  const pass_events *events = state->pass == ETUDE_PREDICTING ? &PREDICTION : &EVALUATION;
  etude_timestamp *clock = etude_state_pass_clock(state);
  *clock = (etude_timestamp){0};

  ETUDE_TRY(etude_loop_act(trainer, ETUDE_ACTION_BEGIN_PASS));
  ETUDE_TRY(etude_trainer_raise(trainer, events->start));
  const double start = etude_seconds_now();
  for (;;) {
    etude_answer batch;
    ETUDE_TRY(etude_loop_ask(trainer, ETUDE_ACTION_FETCH, state->pass, &batch));
    if (!batch.given) break;
    ETUDE_TRY(run_batch(trainer, events));
    etude_timestamp_add_batch(clock, batch.first, batch.second,
                              etude_seconds_now() - start - clock->total_wct);
    ETUDE_TRY(etude_trainer_raise(trainer, events->batch_end));
  }
  ETUDE_TRY(etude_loop_act(trainer, ETUDE_ACTION_LOG_PASS));
  return etude_trainer_raise(trainer, events->end);
}

static etude_status run_pass(etude_trainer *trainer, int pass) {
  etude_state *state = &trainer->state;
  const bool grad_was_enabled = state->ctx->grad_enabled;
  const double start = etude_seconds_now();
  state->ctx->grad_enabled = false;
  state->pass = pass;

  const etude_status status = etude_loop_end_pass(trainer, read_pass(trainer));
  state->pass = ETUDE_TRAINING;
  state->ctx->grad_enabled = grad_was_enabled;
  if (trainer->stepping) trainer->counted_until += etude_seconds_now() - start;
  return status;
}

/* A function of the user's alone decides; an interval also fires when training ends. */
static etude_status check_due(etude_trainer *trainer, size_t index, etude_event event, bool *due) {
  etude_state *state = &trainer->state;
  const etude_evaluator *evaluator = &trainer->evaluators.items[index];
  if (evaluator->asks) {
    etude_answer answer;
    state->event = event;
    const etude_status status =
        etude_loop_ask(trainer, ETUDE_ACTION_IS_DUE, (int64_t)index, &answer);
    state->event = ETUDE_NO_EVENT;
    *due = answer.given;
    return status;
  }
  if (event != ETUDE_EVENT_FIT_END) return etude_state_is_due(state, evaluator->interval, due);
  *due =
      evaluator->interval.value > 0 && trainer->evaluated_at.items[index] != state->timestamp.batch;
  return ETUDE_OK;
}

static etude_status run_due(etude_trainer *trainer, etude_event event) {
  bool begun = false;
  for (size_t i = 0; i < trainer->evaluators.count; i++) {
    bool due = false;
    ETUDE_TRY(check_due(trainer, i, event, &due));
    if (!due) continue;
    if (!begun) ETUDE_TRY(etude_trainer_raise(trainer, ETUDE_EVENT_EVAL_BEFORE_ALL));
    begun = true;
    ETUDE_TRY(run_pass(trainer, (int)i));
    trainer->evaluated_at.items[i] = trainer->state.timestamp.batch;
  }
  return begun ? etude_trainer_raise(trainer, ETUDE_EVENT_EVAL_AFTER_ALL) : ETUDE_OK;
}

/* By progress.evaluating. */
static const struct {
  etude_event end, checkpoint;
} OCCASIONS[] = {
    {ETUDE_EVENT_FIT_END, ETUDE_NO_EVENT},
    {ETUDE_EVENT_BATCH_END, ETUDE_EVENT_BATCH_CHECKPOINT},
    {ETUDE_EVENT_EPOCH_END, ETUDE_EVENT_EPOCH_CHECKPOINT},
    {ETUDE_EVENT_ITERATION_END, ETUDE_EVENT_ITERATION_CHECKPOINT},
};

etude_status etude_loop_evaluate_due(etude_trainer *trainer, etude_event event) {
  int64_t *occasion = &trainer->progress.evaluating;
  for (*occasion = 0; OCCASIONS[*occasion].end != event;) ++*occasion;
  ETUDE_TRY(run_due(trainer, event));
  *occasion = 0;
  return ETUDE_OK;
}

etude_status etude_loop_evaluate_unfinished(etude_trainer *trainer) {
  const int64_t occasion = trainer->progress.evaluating;
  if (occasion < 1 || occasion >= (int64_t)ETUDE_COUNT_OF(OCCASIONS)) return ETUDE_OK;
  ETUDE_TRY(etude_loop_evaluate_due(trainer, OCCASIONS[occasion].end));
  return etude_trainer_raise(trainer, OCCASIONS[occasion].checkpoint);
}

static etude_status check_between_batches(etude_trainer *trainer) {
  if (!trainer->in_batch && trainer->state.pass == ETUDE_TRAINING) return ETUDE_OK;
  return etude_loop_refuse(trainer, "eval and predict cannot be called inside a batch, or inside "
                                    "each other; call them at batch_end or epoch_end");
}

etude_status etude_trainer_eval(etude_trainer *trainer, int first, int count) {
  ETUDE_TRY(check_between_batches(trainer));
  ETUDE_TRY(etude_trainer_raise(trainer, ETUDE_EVENT_EVAL_STANDALONE_START));
  for (int i = 0; i < count; i++) ETUDE_TRY(run_pass(trainer, first + i));
  return etude_trainer_raise(trainer, ETUDE_EVENT_EVAL_STANDALONE_END);
}

etude_status etude_trainer_predict(etude_trainer *trainer) {
  ETUDE_TRY(check_between_batches(trainer));
  return run_pass(trainer, ETUDE_PREDICTING);
}

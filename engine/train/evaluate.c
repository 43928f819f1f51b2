/* Passes without gradients: evaluation, alone or when due in a fit, and prediction. */
#include "base/clock.h"
#include "train/parts.h"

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

static etude_status run_batch(etude_loop *loop, const pass_events *events) {
  ETUDE_TRY(etude_loop_raise(loop, events->batch_start));
  etude_answer split;
  ETUDE_TRY(etude_loop_ask(loop, ETUDE_ACTION_SPLIT, loop->state.pass, &split));
  for (int64_t index = 0; index < split.first; index++) {
    ETUDE_TRY(etude_loop_select(loop, index, NULL));
    ETUDE_TRY(etude_loop_raise(loop, events->before_forward));
    ETUDE_TRY(etude_loop_act(loop, ETUDE_ACTION_FORWARD));
    ETUDE_TRY(etude_loop_raise(loop, events->after_forward));
    if (!loop->state.ctx->ranks.is_filler) ETUDE_TRY(etude_loop_act(loop, ETUDE_ACTION_MEASURE));
    ETUDE_TRY(etude_flush(loop->state.ctx));
  }
  ETUDE_TRY(etude_loop_select(loop, ETUDE_WHOLE_BATCH, NULL));
  ETUDE_TRY(etude_wait(loop->state.ctx));
  return etude_loop_combine(loop);
}

static etude_status read_pass(etude_loop *loop) {
  etude_state *state = &loop->state;
  const pass_events *events = state->pass == ETUDE_PREDICTING ? &PREDICTION : &EVALUATION;
  etude_timestamp *clock = etude_state_pass_clock(state);
  *clock = (etude_timestamp){0};

  ETUDE_TRY(etude_loop_act(loop, ETUDE_ACTION_BEGIN_PASS));
  ETUDE_TRY(etude_loop_raise(loop, events->start));
  const double start = etude_seconds_now();
  for (;;) {
    etude_answer batch;
    ETUDE_TRY(etude_loop_fetch(loop, &batch));
    if (!batch.given) break;
    ETUDE_TRY(run_batch(loop, events));
    etude_timestamp_add_batch(clock, batch.first, batch.second,
                              etude_seconds_now() - start - clock->total_wct);
    ETUDE_TRY(etude_loop_raise(loop, events->batch_end));
  }
  ETUDE_TRY(etude_loop_act(loop, ETUDE_ACTION_LOG_PASS));
  return etude_loop_raise(loop, events->end);
}

static etude_status run_pass(etude_loop *loop, int pass) {
  etude_state *state = &loop->state;
  const bool grad_was_enabled = state->ctx->grad_enabled;
  const double start = etude_seconds_now();
  state->ctx->grad_enabled = false;
  state->pass = pass;

  const etude_status status = etude_loop_end_pass(loop, read_pass(loop));
  state->pass = ETUDE_TRAINING;
  state->ctx->grad_enabled = grad_was_enabled;
  if (loop->stepping) loop->counted_until += etude_seconds_now() - start;
  return status;
}

/* A function of the user's alone decides; an interval also fires when training ends. */
static etude_status check_due(etude_loop *loop, size_t index, etude_event event, bool *due) {
  etude_state *state = &loop->state;
  const etude_evaluator *evaluator = &loop->evaluators.items[index];
  if (evaluator->asks) {
    etude_answer answer;
    state->event = event;
    const etude_status status = etude_loop_ask(loop, ETUDE_ACTION_IS_DUE, (int64_t)index, &answer);
    state->event = ETUDE_NO_EVENT;
    *due = answer.given;
    return status ? status : etude_ranks_exchange_any(state->ctx, "the decision to evaluate", due);
  }
  if (event != ETUDE_EVENT_FIT_END) return etude_state_is_due(state, evaluator->interval, due);
  *due = evaluator->interval.value > 0 && loop->evaluated_at.items[index] != state->timestamp.batch;
  return ETUDE_OK;
}

static etude_status run_due(etude_loop *loop, etude_event event) {
  bool begun = false;
  for (size_t i = 0; i < loop->evaluators.count; i++) {
    bool due = false;
    ETUDE_TRY(check_due(loop, i, event, &due));
    if (!due) continue;
    if (!begun) ETUDE_TRY(etude_loop_raise(loop, ETUDE_EVENT_EVAL_BEFORE_ALL));
    begun = true;
    ETUDE_TRY(run_pass(loop, (int)i));
    loop->evaluated_at.items[i] = loop->state.timestamp.batch;
  }
  if (!begun) return ETUDE_OK;
  ETUDE_TRY(etude_loop_raise(loop, ETUDE_EVENT_EVAL_AFTER_ALL));
  return etude_loop_agree_on_duration(loop);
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

etude_status etude_loop_evaluate_due(etude_loop *loop, etude_event event) {
  int64_t *occasion = &loop->progress.evaluating;
  for (*occasion = 0; OCCASIONS[*occasion].end != event;) ++*occasion;
  ETUDE_TRY(etude_loop_agree_on_duration(loop));
  ETUDE_TRY(run_due(loop, event));
  *occasion = 0;
  return ETUDE_OK;
}

etude_status etude_loop_evaluate_unfinished(etude_loop *loop) {
  const int64_t occasion = loop->progress.evaluating;
  if (occasion < 1 || occasion >= (int64_t)ETUDE_COUNT_OF(OCCASIONS)) return ETUDE_OK;
  ETUDE_TRY(etude_loop_evaluate_due(loop, OCCASIONS[occasion].end));
  return etude_loop_raise(loop, OCCASIONS[occasion].checkpoint);
}

static etude_status check_between_batches(etude_loop *loop) {
  if (!loop->in_batch && loop->state.pass == ETUDE_TRAINING) return ETUDE_OK;
  return etude_loop_refuse(loop, "eval and predict cannot be called inside a batch, or inside "
                                 "each other; call them at batch_end or epoch_end");
}

etude_status etude_loop_eval(etude_loop *loop, int first, int count) {
  ETUDE_TRY(check_between_batches(loop));
  ETUDE_TRY(etude_loop_raise(loop, ETUDE_EVENT_EVAL_STANDALONE_START));
  for (int i = 0; i < count; i++) ETUDE_TRY(run_pass(loop, first + i));
  return etude_loop_raise(loop, ETUDE_EVENT_EVAL_STANDALONE_END);
}

etude_status etude_loop_predict(etude_loop *loop) {
  ETUDE_TRY(check_between_batches(loop));
  return run_pass(loop, ETUDE_PREDICTING);
}

/* A fit, cut into steps so that a host can keep its own loop. */
#include "train/loop.h"

static etude_status refuse(etude_trainer *trainer, const char *reason) {
  return etude_fail(&trainer->state.ctx->error, ETUDE_ERR_ARGUMENT, "%s", reason);
}

static etude_status start_fit(etude_trainer *trainer) {
  etude_state *state = &trainer->state;
  if (!state->has_max_duration)
    return refuse(trainer, "fit needs the Trainer's max_duration, or a duration of its own");
  if (etude_state_is_finished(state))
    return refuse(trainer, "the run has reached its max_duration; to train on, call fit with a "
                           "duration, as in trainer:fit({ duration = \"1ep\" })");
  for (size_t i = 0; i < trainer->evaluators.count; i++) {
    etude_time interval;
    ETUDE_TRY(etude_state_resolve(state, trainer->evaluators.items[i].interval, &interval));
  }
  trainer->fitting = true;
  return etude_loop_raise(trainer, ETUDE_EVENT_FIT_START);
}

static etude_status start_epoch(etude_trainer *trainer) {
  if (trainer->state.timestamp.batch_in_epoch == 0)
    ETUDE_TRY(etude_loop_raise(trainer, ETUDE_EVENT_EPOCH_START));
  trainer->in_epoch = true;
  return etude_loop_act(trainer, ETUDE_ACTION_BEGIN_PASS);
}

static etude_status leave_epoch(etude_trainer *trainer, etude_status status) {
  if (!trainer->in_epoch) return status;
  trainer->in_epoch = false;
  return etude_loop_end_pass(trainer, status);
}

static etude_status finish_epoch(etude_trainer *trainer) {
  etude_state *state = &trainer->state;
  const etude_timestamp *now = &state->timestamp;

  /* Either would loop for ever. */
  if (now->batch_in_epoch == 0) return refuse(trainer, "the train_dataloader has no batches");
  if (state->max_duration.unit == ETUDE_TOKENS && now->token_in_epoch == 0)
    return refuse(trainer, "max_duration is in tokens, but no batch has the field input_ids");

  ETUDE_TRY(leave_epoch(trainer, etude_loop_act(trainer, ETUDE_ACTION_LOG_PASS)));
  state->previous_timestamp = state->timestamp;
  etude_timestamp_add_epoch(&state->timestamp);
  ETUDE_TRY(etude_loop_raise(trainer, ETUDE_EVENT_EPOCH_END));
  ETUDE_TRY(etude_loop_evaluate_due(trainer, ETUDE_EVENT_EPOCH_END));
  return etude_loop_raise(trainer, ETUDE_EVENT_EPOCH_CHECKPOINT);
}

static etude_status run_batch(etude_trainer *trainer, double start) {
  etude_state *state = &trainer->state;
  trainer->in_batch = true;
  const etude_status status = etude_loop_train_batch(trainer);
  trainer->in_batch = false;
  ETUDE_TRY(status);

  /* The weights have moved, so the clock must too, even if logging fails. */
  const etude_status logged = etude_loop_act(trainer, ETUDE_ACTION_LOG_BATCH);
  state->previous_timestamp = state->timestamp;
  etude_timestamp_add_batch(&state->timestamp, trainer->batch.samples, trainer->batch.tokens,
                            etude_seconds_now() - start);
  ETUDE_TRY(logged);

  ETUDE_TRY(etude_loop_raise(trainer, ETUDE_EVENT_BATCH_END));
  ETUDE_TRY(etude_loop_evaluate_due(trainer, ETUDE_EVENT_BATCH_END));
  return etude_loop_raise(trainer, ETUDE_EVENT_BATCH_CHECKPOINT);
}

/* As in Composer, an epoch ends with a fetch that finds nothing. A loader of known length is asked
 * at once, so that the epoch ends in the same step as its last batch. */
static etude_status advance(etude_trainer *trainer) {
  etude_state *state = &trainer->state;
  bool trained = false;
  while (!etude_state_is_finished(state)) {
    if (trained && state->timestamp.batch_in_epoch != state->batches_per_epoch) break;
    if (!trainer->in_epoch) {
      ETUDE_TRY(start_epoch(trainer));
      continue;
    }

    const double start = etude_seconds_now();
    ETUDE_TRY(etude_loop_raise(trainer, ETUDE_EVENT_BEFORE_DATALOADER));
    ETUDE_TRY(etude_loop_fetch(trainer));
    const bool fetched = trainer->batch.fetched;
    ETUDE_TRY(fetched ? run_batch(trainer, start) : finish_epoch(trainer));
    trained = trained || fetched;
  }
  return ETUDE_OK;
}

static etude_status finish_fit(etude_trainer *trainer) {
  const etude_state *state = &trainer->state;
  const int64_t batches = state->timestamp.batch_in_epoch;
  if (trainer->in_epoch && batches > 0 && batches == state->batches_per_epoch)
    ETUDE_TRY(finish_epoch(trainer));
  if (!etude_state_is_finished(state)) return ETUDE_OK; /* a listener has extended the run */

  ETUDE_TRY(leave_epoch(trainer, ETUDE_OK));
  ETUDE_TRY(etude_loop_evaluate_due(trainer, ETUDE_EVENT_FIT_END));
  if (!etude_state_is_finished(state)) return ETUDE_OK;
  trainer->fitting = false;
  return etude_loop_raise(trainer, ETUDE_EVENT_FIT_END);
}

static etude_status step(etude_trainer *trainer) {
  if (!trainer->fitting) ETUDE_TRY(start_fit(trainer));
  ETUDE_TRY(advance(trainer));
  return etude_state_is_finished(&trainer->state) ? finish_fit(trainer) : ETUDE_OK;
}

etude_status etude_trainer_step(etude_trainer *trainer) {
  const etude_state *state = &trainer->state;
  if (trainer->stepping || state->event != ETUDE_NO_EVENT || state->evaluator != ETUDE_TRAINING)
    return refuse(trainer, "fit cannot be called from inside the same trainer's run");

  etude_context *ctx = state->ctx;
  const bool grad_was_enabled = ctx->grad_enabled;
  ctx->grad_enabled = true;
  trainer->stepping = true;
  etude_status status = step(trainer);
  if (status) {
    trainer->fitting = false;
    status = leave_epoch(trainer, status);
  }
  trainer->stepping = false;
  ctx->grad_enabled = grad_was_enabled;
  return status;
}

etude_status etude_trainer_fit(etude_trainer *trainer) {
  do {
    ETUDE_TRY(etude_trainer_step(trainer));
  } while (trainer->fitting);
  return ETUDE_OK;
}

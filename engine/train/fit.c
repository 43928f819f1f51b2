/* A fit, cut into steps so that a host can keep its own loop. What to do next follows from the
 * clock and the progress alone, so a run restored at any checkpoint event goes on as if it had not
 * stopped. */
#include "train/loop.h"

static etude_status check_fit(etude_trainer *trainer) {
  const etude_state *state = &trainer->state;
  if (!state->has_max_duration)
    return etude_loop_refuse(trainer,
                             "fit needs the Trainer's max_duration, or a duration of its own");
  if (state->max_duration.unit == ETUDE_EPOCHS && state->batches_per_epoch == ETUDE_UNKNOWN_LENGTH)
    return etude_loop_refuse(trainer, "max_duration is in epochs, but the train_dataloader has no "
                                      "length and may never end; use another unit, or set "
                                      "train_subset_num_batches");
  if (state->max_duration.unit == ETUDE_ITERATIONS && trainer->iteration_length.value == 0)
    return etude_loop_refuse(trainer, "max_duration is in iterations, so set iteration_length");
  return ETUDE_OK;
}

static etude_status start_fit(etude_trainer *trainer) {
  ETUDE_TRY(check_fit(trainer));
  trainer->fitting = true;
  ETUDE_TRY(etude_trainer_raise(trainer, ETUDE_EVENT_FIT_START));
  trainer->counted_until = etude_seconds_now();
  return etude_loop_evaluate_unfinished(trainer);
}

static etude_status stop_reading(etude_trainer *trainer, etude_status status) {
  if (!trainer->reading) return status;
  trainer->reading = false;
  return etude_loop_end_pass(trainer, status);
}

static etude_status finish_epoch(etude_trainer *trainer) {
  etude_state *state = &trainer->state;
  const etude_unit unit = state->max_duration.unit;
  const bool counts_tokens =
      unit == ETUDE_TOKENS ||
      (unit == ETUDE_ITERATIONS && trainer->iteration_length.unit == ETUDE_TOKENS);

  /* Each of these would loop for ever. */
  if (state->timestamp.batch_in_epoch == 0)
    return etude_loop_refuse(trainer, "the train_dataloader has no batches");
  if (counts_tokens && state->timestamp.token_in_epoch == 0)
    return etude_loop_refuse(trainer, "the run is measured in tokens, but no batch has any; name "
                                      "the field input_ids, or give get_num_tokens_in_batch");

  ETUDE_TRY(stop_reading(trainer, etude_loop_act(trainer, ETUDE_ACTION_LOG_PASS)));
  trainer->progress.epoch_started = false;
  state->previous_timestamp = state->timestamp;
  etude_timestamp_add_epoch(&state->timestamp);
  ETUDE_TRY(etude_trainer_raise(trainer, ETUDE_EVENT_EPOCH_END));
  ETUDE_TRY(etude_loop_evaluate_due(trainer, ETUDE_EVENT_EPOCH_END));
  return etude_trainer_raise(trainer, ETUDE_EVENT_EPOCH_CHECKPOINT);
}

static bool epoch_is_complete(const etude_trainer *trainer) {
  const int64_t batches = trainer->state.timestamp.batch_in_epoch;
  return batches > 0 && batches == trainer->state.batches_per_epoch;
}

/* An epoch that is complete ends first. */
static bool iteration_is_complete(const etude_trainer *trainer) {
  const etude_time length = trainer->iteration_length;
  const etude_timestamp *now = &trainer->state.timestamp;
  const int64_t done =
      length.unit == ETUDE_EPOCHS ? now->epoch_in_iteration : now->token_in_iteration;
  return length.value > 0 && (double)done >= length.value && !epoch_is_complete(trainer);
}

static etude_status finish_iteration(etude_trainer *trainer) {
  etude_state *state = &trainer->state;
  trainer->progress.iteration_started = false;
  state->previous_timestamp = state->timestamp;
  etude_timestamp_add_iteration(&state->timestamp);
  ETUDE_TRY(etude_trainer_raise(trainer, ETUDE_EVENT_ITERATION_END));
  ETUDE_TRY(etude_loop_evaluate_due(trainer, ETUDE_EVENT_ITERATION_END));
  return etude_trainer_raise(trainer, ETUDE_EVENT_ITERATION_CHECKPOINT);
}

static etude_status run_batch(etude_trainer *trainer, int64_t samples, int64_t tokens) {
  etude_state *state = &trainer->state;
  ETUDE_TRY(etude_loop_train_batch(trainer));

  /* The weights have moved, so the clock must too, even if logging fails. */
  const etude_status logged = etude_loop_act(trainer, ETUDE_ACTION_LOG_BATCH);
  const double now = etude_seconds_now();
  state->previous_timestamp = state->timestamp;
  etude_timestamp_add_batch(&state->timestamp, samples, tokens, now - trainer->counted_until);
  trainer->counted_until = now;
  ETUDE_TRY(logged);

  ETUDE_TRY(etude_trainer_raise(trainer, ETUDE_EVENT_BATCH_END));
  ETUDE_TRY(etude_loop_evaluate_due(trainer, ETUDE_EVENT_BATCH_END));
  return etude_trainer_raise(trainer, ETUDE_EVENT_BATCH_CHECKPOINT);
}

/* As in Composer, an epoch ends with a fetch that finds nothing. */
static etude_status fetch_and_train(etude_trainer *trainer, bool *trained) {
  ETUDE_TRY(etude_trainer_raise(trainer, ETUDE_EVENT_BEFORE_DATALOADER));
  etude_answer batch;
  ETUDE_TRY(etude_loop_ask(trainer, ETUDE_ACTION_FETCH, ETUDE_TRAINING, &batch));
  if (!batch.given) return finish_epoch(trainer);
  *trained = true;
  return run_batch(trainer, batch.first, batch.second);
}

/* Does the next thing on the way to a batch. */
static etude_status go_on(etude_trainer *trainer, bool *trained) {
  etude_progress *progress = &trainer->progress;
  if (!progress->iteration_started) {
    progress->iteration_started = true;
    return etude_trainer_raise(trainer, ETUDE_EVENT_ITERATION_START);
  }
  if (!progress->epoch_started) {
    progress->epoch_started = true;
    return etude_trainer_raise(trainer, ETUDE_EVENT_EPOCH_START);
  }
  if (!trainer->reading) {
    trainer->reading = true;
    return etude_loop_act(trainer, ETUDE_ACTION_BEGIN_PASS);
  }
  return fetch_and_train(trainer, trained);
}

/* Does the next thing on the way out. A listener may extend the run at any of them. */
static etude_status wind_up(etude_trainer *trainer) {
  if (epoch_is_complete(trainer)) return finish_epoch(trainer);
  ETUDE_TRY(stop_reading(trainer, ETUDE_OK));
  ETUDE_TRY(etude_loop_evaluate_due(trainer, ETUDE_EVENT_FIT_END));
  if (!etude_state_is_finished(&trainer->state)) return ETUDE_OK;
  trainer->fitting = false;
  return etude_trainer_raise(trainer, ETUDE_EVENT_FIT_END);
}

static etude_status step(etude_trainer *trainer) {
  if (!trainer->fitting) ETUDE_TRY(start_fit(trainer));
  bool trained = false;
  while (trainer->fitting) {
    if (iteration_is_complete(trainer))
      ETUDE_TRY(finish_iteration(trainer));
    else if (etude_state_is_finished(&trainer->state))
      ETUDE_TRY(wind_up(trainer));
    else if (!trained || epoch_is_complete(trainer))
      ETUDE_TRY(go_on(trainer, &trained));
    else
      break;
  }
  return ETUDE_OK;
}

etude_status etude_trainer_step(etude_trainer *trainer) {
  const etude_state *state = &trainer->state;
  if (trainer->stepping || state->event != ETUDE_NO_EVENT || state->pass != ETUDE_TRAINING)
    return etude_loop_refuse(trainer, "fit cannot be called from inside the same trainer's run");

  etude_context *ctx = state->ctx;
  const bool grad_was_enabled = ctx->grad_enabled;
  ctx->grad_enabled = trainer->stepping = true;

  /* Between steps the mark is kept as an age, so that the host's own time is not counted. */
  trainer->counted_until += etude_seconds_now();
  etude_status status = step(trainer);
  trainer->counted_until -= etude_seconds_now();
  if (status) {
    trainer->fitting = false;
    status = stop_reading(trainer, status);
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

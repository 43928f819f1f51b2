/* A fit, cut into steps so that a host can keep its own loop. What to do next follows from the
 * clock and the progress alone, so a run restored at any checkpoint event goes on as if it had not
 * stopped. */
#include "base/clock.h"
#include "train/parts.h"

static etude_status check_fit(etude_loop *loop) {
  const etude_state *state = &loop->state;
  if (!state->has_max_duration)
    return etude_loop_refuse(loop,
                             "fit needs the Trainer's max_duration, or a duration of its own");
  if (state->max_duration.unit == ETUDE_EPOCHS && state->batches_per_epoch == ETUDE_UNKNOWN_LENGTH)
    return etude_loop_refuse(loop, "max_duration is in epochs, but the train_dataloader has no "
                                   "length and may never end; use another unit, or set "
                                   "train_subset_num_batches");
  if (state->max_duration.unit == ETUDE_ITERATIONS && loop->iteration_length.value == 0)
    return etude_loop_refuse(loop, "max_duration is in iterations, so set iteration_length");
  return ETUDE_OK;
}

static etude_status start_fit(etude_loop *loop) {
  ETUDE_TRY(check_fit(loop));
  loop->fitting = true;
  ETUDE_TRY(etude_loop_raise(loop, ETUDE_EVENT_FIT_START));
  loop->counted_until = etude_seconds_now();
  return etude_loop_evaluate_unfinished(loop);
}

static etude_status stop_reading(etude_loop *loop, etude_status status) {
  if (!loop->reading) return status;
  loop->reading = false;
  return etude_loop_end_pass(loop, status);
}

static etude_status finish_epoch(etude_loop *loop) {
  etude_state *state = &loop->state;
  const etude_unit unit = state->max_duration.unit;
  const bool counts_tokens = unit == ETUDE_TOKENS || (unit == ETUDE_ITERATIONS &&
                                                      loop->iteration_length.unit == ETUDE_TOKENS);

  /* Each of these would loop for ever. */
  if (state->timestamp.batch_in_epoch == 0)
    return etude_loop_refuse(loop, "the train_dataloader has no batches");
  if (counts_tokens && state->timestamp.token_in_epoch == 0)
    return etude_loop_refuse(loop, "the run is measured in tokens, but no batch has any; name "
                                   "the field input_ids, or give get_num_tokens_in_batch");

  ETUDE_TRY(stop_reading(loop, etude_loop_act(loop, ETUDE_ACTION_LOG_PASS)));
  loop->progress.epoch_started = false;
  state->previous_timestamp = state->timestamp;
  etude_timestamp_add_epoch(&state->timestamp);
  ETUDE_TRY(etude_loop_raise(loop, ETUDE_EVENT_EPOCH_END));
  ETUDE_TRY(etude_loop_evaluate_due(loop, ETUDE_EVENT_EPOCH_END));
  return etude_loop_raise(loop, ETUDE_EVENT_EPOCH_CHECKPOINT);
}

static bool epoch_is_complete(const etude_loop *loop) {
  const int64_t batches = loop->state.timestamp.batch_in_epoch;
  return batches > 0 && batches == loop->state.batches_per_epoch;
}

/* An epoch that is complete ends first. */
static bool iteration_is_complete(const etude_loop *loop) {
  const etude_time length = loop->iteration_length;
  const etude_timestamp *now = &loop->state.timestamp;
  const int64_t done =
      length.unit == ETUDE_EPOCHS ? now->epoch_in_iteration : now->token_in_iteration;
  return length.value > 0 && (double)done >= length.value && !epoch_is_complete(loop);
}

static etude_status finish_iteration(etude_loop *loop) {
  etude_state *state = &loop->state;
  loop->progress.iteration_started = false;
  state->previous_timestamp = state->timestamp;
  etude_timestamp_add_iteration(&state->timestamp);
  ETUDE_TRY(etude_loop_raise(loop, ETUDE_EVENT_ITERATION_END));
  ETUDE_TRY(etude_loop_evaluate_due(loop, ETUDE_EVENT_ITERATION_END));
  return etude_loop_raise(loop, ETUDE_EVENT_ITERATION_CHECKPOINT);
}

static etude_status run_batch(etude_loop *loop, int64_t samples, int64_t tokens) {
  etude_state *state = &loop->state;
  ETUDE_TRY(etude_loop_train_batch(loop));

  /* The weights have moved, so the clock must too, even if logging fails. */
  etude_status logged = etude_loop_act(loop, ETUDE_ACTION_LOG_BATCH);
  const double now = etude_seconds_now();
  double seconds = now - loop->counted_until;
  if (!logged) logged = etude_loop_agree_on_seconds(loop, &seconds);
  state->previous_timestamp = state->timestamp;
  etude_timestamp_add_batch(&state->timestamp, samples, tokens, seconds);
  loop->counted_until = now;
  ETUDE_TRY(logged);

  ETUDE_TRY(etude_loop_raise(loop, ETUDE_EVENT_BATCH_END));
  ETUDE_TRY(etude_loop_evaluate_due(loop, ETUDE_EVENT_BATCH_END));
  return etude_loop_raise(loop, ETUDE_EVENT_BATCH_CHECKPOINT);
}

/* As in Composer, an epoch ends with a fetch that finds nothing. */
static etude_status fetch_and_train(etude_loop *loop, bool *trained) {
  ETUDE_TRY(etude_loop_raise(loop, ETUDE_EVENT_BEFORE_DATALOADER));
  etude_answer batch;
  ETUDE_TRY(etude_loop_fetch(loop, &batch));
  if (!batch.given) return finish_epoch(loop);
  *trained = true;
  return run_batch(loop, batch.first, batch.second);
}

/* Does the next thing on the way to a batch. */
static etude_status go_on(etude_loop *loop, bool *trained) {
  etude_progress *progress = &loop->progress;
  if (!progress->iteration_started) {
    progress->iteration_started = true;
    return etude_loop_raise(loop, ETUDE_EVENT_ITERATION_START);
  }
  if (!progress->epoch_started) {
    progress->epoch_started = true;
    return etude_loop_raise(loop, ETUDE_EVENT_EPOCH_START);
  }
  if (!loop->reading) {
    loop->reading = true;
    return etude_loop_act(loop, ETUDE_ACTION_BEGIN_PASS);
  }
  return fetch_and_train(loop, trained);
}

/* Does the next thing on the way out. A listener may extend the run at any of them. */
static etude_status wind_up(etude_loop *loop) {
  if (epoch_is_complete(loop)) return finish_epoch(loop);
  ETUDE_TRY(stop_reading(loop, ETUDE_OK));
  ETUDE_TRY(etude_loop_evaluate_due(loop, ETUDE_EVENT_FIT_END));
  if (!etude_state_is_finished(&loop->state)) return ETUDE_OK;
  ETUDE_TRY(etude_loop_shard_parameters(loop, false));
  loop->fitting = false;
  return etude_loop_raise(loop, ETUDE_EVENT_FIT_END);
}

static etude_status step(etude_loop *loop) {
  if (!loop->fitting) ETUDE_TRY(start_fit(loop));
  bool trained = false;
  while (loop->fitting) {
    ETUDE_TRY(etude_loop_agree_on_duration(loop));
    if (iteration_is_complete(loop))
      ETUDE_TRY(finish_iteration(loop));
    else if (etude_state_is_finished(&loop->state))
      ETUDE_TRY(wind_up(loop));
    else if (!trained || epoch_is_complete(loop))
      ETUDE_TRY(go_on(loop, &trained));
    else
      break;
  }
  return ETUDE_OK;
}

etude_status etude_loop_step(etude_loop *loop) {
  const etude_state *state = &loop->state;
  if (loop->stepping || state->event != ETUDE_NO_EVENT || state->pass != ETUDE_TRAINING)
    return etude_loop_refuse(loop, "fit cannot be called from inside the same trainer's run");

  etude_context *ctx = state->ctx;
  const bool grad_was_enabled = ctx->grad_enabled;
  ctx->grad_enabled = loop->stepping = true;

  /* Between steps the mark is kept as an age, so that the host's own time is not counted. */
  loop->counted_until += etude_seconds_now();
  etude_status status = step(loop);
  loop->counted_until -= etude_seconds_now();
  if (status) {
    loop->fitting = false;
    status = stop_reading(loop, etude_ranks_break(ctx, status));
  }
  loop->stepping = false;
  ctx->grad_enabled = grad_was_enabled;
  return status;
}

etude_status etude_loop_interrupt(etude_loop *loop) {
  loop->fitting = false;
  return stop_reading(loop, ETUDE_OK);
}

etude_status etude_loop_fit(etude_loop *loop) {
  do {
    ETUDE_TRY(etude_loop_step(loop));
  } while (loop->fitting);
  return ETUDE_OK;
}

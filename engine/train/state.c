#include "train/state.h"

#include <math.h>

#define EVENT_NAME(name, text) text,
const char *const etude_event_names[ETUDE_EVENT_COUNT + 1] = {ETUDE_EVENT_MAP(EVENT_NAME) NULL};

const char *const etude_state_field_names[ETUDE_STATE_FIELD_COUNT + 1] = {
    "batch", "outputs", "loss", "model", NULL,
};

#define AT(name) (UINT64_C(1) << ETUDE_EVENT_##name)
#define FROM(first, last) ((AT(last) << 1) - AT(first))
#define IN_A_PASS (FROM(EVAL_START, EVAL_END) | FROM(PREDICT_START, PREDICT_END))

static const struct {
  uint64_t events;
  const char *when;
} writable[ETUDE_STATE_FIELD_COUNT] = {
    [ETUDE_STATE_BATCH] =
        {FROM(AFTER_DATALOADER, BATCH_START) | FROM(BEFORE_FORWARD, AFTER_BACKWARD) |
             FROM(EVAL_BATCH_START, EVAL_AFTER_FORWARD) |
             FROM(PREDICT_BATCH_START, PREDICT_BEFORE_FORWARD),
         "at after_dataloader or batch_start, from before_forward to "
         "after_backward, or before the forward of an evaluation or a prediction"},
    [ETUDE_STATE_OUTPUTS] =
        {FROM(AFTER_FORWARD, BEFORE_LOSS) | AT(EVAL_AFTER_FORWARD) | AT(PREDICT_AFTER_FORWARD),
         "at after_forward, before_loss, eval_after_forward or predict_after_forward"},
    [ETUDE_STATE_LOSS] = {FROM(AFTER_LOSS, BEFORE_BACKWARD), "at after_loss or before_backward"},
    [ETUDE_STATE_MODEL] = {~(FROM(BEFORE_TRAIN_BATCH, AFTER_TRAIN_BATCH) | IN_A_PASS),
                           "up to batch_start or from batch_end on, and not during an evaluation"},
};

etude_status etude_state_check_write(etude_state *state, etude_state_field field) {
  if (writable[field].events >> state->event & 1) return ETUDE_OK;
  const bool between_runs = state->event == ETUDE_NO_EVENT;
  return etude_fail(&state->ctx->error, ETUDE_ERR_ARGUMENT,
                    "setting state.%s has no effect %s%s; set it %s",
                    etude_state_field_names[field], between_runs ? "outside an event" : "at ",
                    between_runs ? "" : etude_event_names[state->event], writable[field].when);
}

etude_status etude_state_set_loss(etude_state *state, etude_tensor *loss, bool inherits) {
  if (etude_numel(&loss->layout) != 1 || !etude_dtype_is_float(loss->layout.dtype))
    return etude_fail(&state->ctx->error, ETUDE_ERR_ARGUMENT,
                      "the loss must be one floating-point number, but is %s; take its :mean()",
                      etude_describe(&loss->layout).text);
  if (inherits && state->loss && !loss->count)
    etude_tensor_store(state->ctx, &loss->count, state->loss->count);
  etude_tensor_store(state->ctx, &state->loss, loss);
  return ETUDE_OK;
}

etude_status etude_state_set_max_duration(etude_state *state, etude_time max_duration) {
  if (max_duration.unit == ETUDE_DURATION || max_duration.value < 0)
    return etude_fail(&state->ctx->error, ETUDE_ERR_ARGUMENT,
                      "max_duration cannot be negative, or in dur");
  state->max_duration = max_duration;
  state->has_max_duration = true;
  return ETUDE_OK;
}

void etude_state_stop_here(etude_state *state) {
  state->max_duration = (etude_time){(double)state->timestamp.batch, ETUDE_BATCHES};
  state->has_max_duration = true;
}

bool etude_state_is_finished(const etude_state *state) {
  const etude_time end = state->max_duration;
  return etude_timestamp_in(&state->timestamp, end.unit) >= end.value;
}

double etude_state_elapsed(const etude_state *state) {
  if (etude_state_is_finished(state)) return 1;
  const etude_time end = state->max_duration;
  double done = etude_timestamp_in(&state->timestamp, end.unit);
  if (end.unit == ETUDE_EPOCHS && state->batches_per_epoch > 0)
    done += (double)state->timestamp.batch_in_epoch / (double)state->batches_per_epoch;
  return fmin(1, done / end.value);
}

static etude_status resolve(const etude_state *state, etude_time time, etude_time *out) {
  *out = time;
  if (time.unit != ETUDE_DURATION) return ETUDE_OK;

  etude_time total = state->max_duration;
  if (total.unit == ETUDE_EPOCHS) {
    if (state->batches_per_epoch == ETUDE_UNKNOWN_LENGTH)
      return etude_fail(&state->ctx->error, ETUDE_ERR_ARGUMENT,
                        "a time in dur needs a train_dataloader with a length, or a max_duration "
                        "that is not in epochs");
    total = (etude_time){total.value * (double)state->batches_per_epoch, ETUDE_BATCHES};
  }

  /* 0.07 * 100 is a hair above 7, and must not round up to 8. */
  const double length = time.value * total.value;
  *out = (etude_time){fmin(ceil(length * (1 - 0x1p-50)), 0x1p53), total.unit};
  return ETUDE_OK;
}

etude_status etude_state_is_due(const etude_state *state, etude_time interval, bool *due) {
  ETUDE_TRY(resolve(state, interval, &interval));
  *due = etude_interval_passed(interval, &state->previous_timestamp, &state->timestamp);
  return ETUDE_OK;
}

etude_status etude_state_replay_batch(etude_state *state) {
  if (state->event != ETUDE_EVENT_AFTER_TRAIN_BATCH)
    return etude_fail(&state->ctx->error, ETUDE_ERR_ARGUMENT,
                      "replay_batch can be called only at after_train_batch");
  state->replay_wanted = true;
  return ETUDE_OK;
}

etude_timestamp *etude_state_pass_clock(etude_state *state) {
  return state->pass == ETUDE_PREDICTING ? &state->predict_timestamp : &state->eval_timestamp;
}

/* What listeners see of a run, and what they may change at which event. */
#ifndef ETUDE_TRAIN_STATE_H
#define ETUDE_TRAIN_STATE_H

#include "etude/events.h"
#include "tensor/context.h"
#include "train/clock.h"

/** Ended by NULL. */
extern const char *const etude_event_names[ETUDE_EVENT_COUNT + 1];

enum { ETUDE_TRAINING = -1, ETUDE_UNKNOWN_LENGTH = -1 };

typedef struct etude_state {
  etude_context *ctx;
  etude_event event; /* the one being raised */
  etude_timestamp timestamp, previous_timestamp, eval_timestamp;
  bool has_max_duration;
  etude_time max_duration;
  int64_t batches_per_epoch; /* or ETUDE_UNKNOWN_LENGTH */
  int evaluator;             /* whose pass this is, or ETUDE_TRAINING */
  etude_tensor *loss;        /* of the latest training batch */
} etude_state;

/** The fields that only some events can change to any effect. */
typedef enum etude_state_field {
  ETUDE_STATE_BATCH,
  ETUDE_STATE_OUTPUTS,
  ETUDE_STATE_LOSS,
  ETUDE_STATE_MODEL,
  ETUDE_STATE_FIELD_COUNT,
} etude_state_field;

/** Ended by NULL. */
extern const char *const etude_state_field_names[ETUDE_STATE_FIELD_COUNT + 1];

/** Fails, naming the events that would do, if writing the field now could change nothing. */
etude_status etude_state_check_write(etude_state *state, etude_state_field field);

/** Borrows `loss`, which must have one element. */
etude_status etude_state_set_loss(etude_state *state, etude_tensor *loss);

etude_status etude_state_set_max_duration(etude_state *state, etude_time max_duration);

/** Lowers max_duration to the present. A batch that has begun is finished. */
void etude_state_stop_training(etude_state *state);

bool etude_state_is_finished(const etude_state *state);

/** The fraction of max_duration that has passed, from 0 to 1. It moves with each batch. */
double etude_state_elapsed(const etude_state *state);

/** Turns a time in dur into whole batches, samples or tokens, rounding up. Others stay as they are.
 */
etude_status etude_state_resolve(const etude_state *state, etude_time time, etude_time *out);

#endif

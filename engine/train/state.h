/* What listeners see of a run, and what they may change at which event. */
#ifndef ETUDE_TRAIN_STATE_H
#define ETUDE_TRAIN_STATE_H

#include "etude/trainer.h"
#include "tensor/context.h"
#include "train/clock.h"

/** Ended by NULL. */
extern const char *const etude_event_names[ETUDE_EVENT_COUNT + 1];

enum { ETUDE_UNKNOWN_LENGTH = -1 };

/** The passes that are no evaluator's. */
enum { ETUDE_TRAINING = -1, ETUDE_PREDICTING = -2 };

struct etude_state {
  etude_context *ctx;
  etude_event event; /* the one being raised */
  etude_timestamp timestamp, previous_timestamp, eval_timestamp, predict_timestamp;
  bool has_max_duration;
  etude_time max_duration;
  int64_t batches_per_epoch; /* or ETUDE_UNKNOWN_LENGTH */
  int pass;                  /* the evaluator that is running, or one of the two above */
  etude_dtype precision;     /* of products in forward and loss; float16 also scales the loss */
  etude_tensor *loss;        /* of the microbatch; from after_train_batch on, of the batch */
  int64_t first_row;         /* of the microbatch, in its batch */
  int replay;                /* how often this batch has been run before */
  bool replay_wanted;
};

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

/** Borrows `loss`, which must have one element. With `inherits`, a loss that has no count takes
 *  that of the one it replaces. */
etude_status etude_state_set_loss(etude_state *state, etude_tensor *loss, bool inherits);

etude_status etude_state_set_max_duration(etude_state *state, etude_time max_duration);

/** Lowers max_duration to the present. A batch that has begun is finished. */
void etude_state_stop_here(etude_state *state);

bool etude_state_is_finished(const etude_state *state);

/** The fraction of max_duration that has passed, from 0 to 1. It moves with each batch. */
double etude_state_elapsed(const etude_state *state);

/** Whether the clock's latest move passed a multiple of the interval. One in dur is first rounded
 * up to whole batches, or to whatever else max_duration counts. */
etude_status etude_state_is_due(const etude_state *state, etude_time interval, bool *due);

/** At after_train_batch: has the gradients computed once more before the update. */
etude_status etude_state_replay_batch(etude_state *state);

/** The clock of the evaluation or the prediction that is running. */
etude_timestamp *etude_state_pass_clock(etude_state *state);

#endif

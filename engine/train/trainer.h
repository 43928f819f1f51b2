/* The training loop. It owns the clock, the events, backward and the update. The model, the batches
 * and the metrics may be any kind of value, so they stay with a workload, which it tells what to
 * do. */
#ifndef ETUDE_TRAIN_TRAINER_H
#define ETUDE_TRAIN_TRAINER_H

#include "optim/optimizer.h"
#include "train/listeners.h"

/* A pass is an epoch of training or an evaluation: state->evaluator says which. */
#define ETUDE_ACTION_MAP(X)                                                                        \
  X(BEGIN_PASS, "begin_pass") /* start the loader where the clock stands; set the model's mode */  \
  X(FETCH, "fetch")           /* take the next batch and call etude_trainer_count_batch, if any */ \
  X(SETTLE, "settle")         /* the batch and the model are now final */                          \
  X(FORWARD, "forward")                                                                            \
  X(LOSS, "loss")           /* call etude_state_set_loss */                                        \
  X(BIND, "bind")           /* bind the optimizers again: the parameters may have changed */       \
  X(MEASURE, "measure")     /* add the outputs to the metrics */                                   \
  X(LOG_BATCH, "log_batch") /* the update is done, and the clock is about to advance */            \
  X(LOG_PASS, "log_pass")   /* the pass is complete */                                             \
  X(END_PASS, "end_pass")   /* undo begin_pass, after a failure too */

typedef enum etude_action {
#define ETUDE_ACTION_CONSTANT(name, text) ETUDE_ACTION_##name,
  ETUDE_ACTION_MAP(ETUDE_ACTION_CONSTANT)
#undef ETUDE_ACTION_CONSTANT
} etude_action;

extern const char *const etude_action_names[];

typedef struct etude_trainer etude_trainer;

typedef struct etude_workload {
  etude_status (*act)(etude_trainer *trainer, etude_action action, void *user);
  void *user;
} etude_workload;

typedef struct etude_evaluator {
  etude_time interval;  /* 0 leaves it to standalone evaluation */
  int64_t evaluated_at; /* the batch count at its latest pass in a fit, or -1 */
} etude_evaluator;

typedef struct etude_batch_count {
  bool fetched;
  int64_t samples, tokens;
} etude_batch_count;

struct etude_trainer {
  etude_state state;
  etude_workload workload;
  etude_listeners listeners;
  ETUDE_LIST(etude_optimizer *) optimizers;
  ETUDE_LIST(etude_evaluator) evaluators;

  etude_batch_count batch;
  bool fitting;  /* between fit_start and fit_end */
  bool in_epoch; /* a training pass has begun */
  bool stepping, in_batch;
};

/** The caller owns *out. */
etude_status etude_trainer_open(etude_context *ctx, etude_workload workload, etude_trainer **out);

/** Accepts NULL. Calls nothing of the workload or the listeners. */
void etude_trainer_close(etude_trainer *trainer);

/** Borrows the optimizer for as long as the trainer lives. */
etude_status etude_trainer_add_optimizer(etude_trainer *trainer, etude_optimizer *optimizer);

/** Evaluators are numbered from 0, as added. */
etude_status etude_trainer_add_evaluator(etude_trainer *trainer, etude_time interval);

/** Raises init, before_load and after_load. Call it once, when the listeners are in place. */
etude_status etude_trainer_init(etude_trainer *trainer);

/** Trains one batch, with whatever starts before it and ends after it: the fit, an epoch, due
 *  evaluations. `fitting` turns false with the last. After a failure the fit is over, the clock
 *  shows the completed work, and a new fit goes on from there. */
etude_status etude_trainer_step(etude_trainer *trainer);

/** Steps until max_duration. */
etude_status etude_trainer_fit(etude_trainer *trainer);

/** Runs the workload's evaluators `first` to `first + count - 1`, which need not have been added. A
 *  listener may call it between batches. */
etude_status etude_trainer_eval(etude_trainer *trainer, int first, int count);

/** For the workload's fetch. */
void etude_trainer_count_batch(etude_trainer *trainer, int64_t samples, int64_t tokens);

#endif

/* The training loop. It owns the clock, the events, backward and the update. The model, the batches
 * and the metrics may be any kind of value, so they stay with a workload, which it tells what to
 * do. */
#ifndef ETUDE_TRAIN_LOOP_H
#define ETUDE_TRAIN_LOOP_H

#include "distributed/reducer.h"
#include "optim/optimizer.h"
#include "train/listeners.h"

/* A pass is one reading of a loader; state->pass says which. Each action takes an index, which is
 * that pass unless it says otherwise, and some give answers.
 *
 * On several ranks, `fetch` and `split` answer alike on all, for the whole batch, and `fetch` adds
 * the rank's first row in it. A rank that has run out of rows shows a filler, with 0 for its rows.
 */
#define ETUDE_ACTION_MAP(X)                                                                        \
  X(BEGIN_PASS, "begin_pass") /* start the loader where the clock stands, and set the mode */      \
  X(FETCH, "fetch")           /* take a batch; answer its samples and tokens, or nothing */        \
  X(SPLIT, "split")           /* the batch is now final; answer its microbatches and its rows */   \
  X(SELECT, "select")         /* show microbatch `index`, or all for -1; answer first row, rows */ \
  X(FORWARD, "forward")                                                                            \
  X(LOSS, "loss")           /* call etude_state_set_loss */                                        \
  X(BIND, "bind")           /* bind the optimizers again: the parameters may have changed */       \
  X(MEASURE, "measure")     /* add the outputs to the metrics */                                   \
  X(COMBINE, "combine")     /* on several ranks: add up what each has measured of the batch */     \
  X(UPDATE, "update")       /* the gradients are sound: run any optimizers of your own */          \
  X(LOG_BATCH, "log_batch") /* the update is done, and the clock is about to advance */            \
  X(LOG_PASS, "log_pass")   /* the pass is complete */                                             \
  X(END_PASS, "end_pass")   /* undo begin_pass, after a failure too */                             \
  X(IS_DUE, "is_due")       /* answer anything if evaluator `index` should run now */

typedef enum etude_action {
#define ETUDE_ACTION_CONSTANT(name, text) ETUDE_ACTION_##name,
  ETUDE_ACTION_MAP(ETUDE_ACTION_CONSTANT)
#undef ETUDE_ACTION_CONSTANT
} etude_action;

extern const char *const etude_action_names[];

enum { ETUDE_WHOLE_BATCH = -1 };

typedef struct etude_answer {
  bool given;
  int64_t first, second, third;
} etude_answer;

typedef struct etude_workload {
  /** The answer starts as all zero. */
  etude_status (*act)(etude_state *state, etude_action action, int64_t index, etude_answer *answer,
                      void *user);
  void *user;
} etude_workload;

typedef struct etude_evaluator {
  bool asks;           /* the workload decides when it is due */
  etude_time interval; /* otherwise; 0 leaves it to standalone evaluation */
} etude_evaluator;

/** Where the loop stands, beyond its clocks: all that a checkpoint needs to go on exactly. */
typedef struct etude_progress {
  bool iteration_started, epoch_started;
  int64_t evaluating;  /* 1, 2 or 3 while evaluations after a batch, an epoch or an iteration run */
  double loss_scale;   /* for float16 */
  int64_t clean_steps; /* since the scale last changed */
  int64_t skipped_updates;
} etude_progress;

typedef struct etude_loop {
  etude_state state;
  etude_progress progress;
  etude_time iteration_length; /* in epochs or tokens; with 0 the first iteration never ends */

  etude_parallelism parallelism;
  etude_time agreed_duration; /* the max_duration that all ranks last had */

  etude_workload workload;
  etude_listeners listeners;
  ETUDE_LIST(etude_optimizer *) optimizers;
  ETUDE_LIST(etude_evaluator) evaluators;
  ETUDE_LIST(int64_t) evaluated_at; /* each evaluator's latest batch count in a fit, or -1 */

  bool fitting;  /* between fit_start and fit_end */
  bool reading;  /* a training pass has begun */
  bool stepping; /* inside etude_loop_step */
  bool in_batch;
  double counted_until; /* the moment up to which time is on the clock, or is not to be */
} etude_loop;

/** The caller owns *out. */
etude_status etude_loop_open(etude_context *ctx, etude_workload workload, etude_loop **out);

/** Accepts NULL. Calls nothing of the workload or the listeners. */
void etude_loop_close(etude_loop *loop);

/** Borrows the optimizer for as long as the trainer lives. */
etude_status etude_loop_add_optimizer(etude_loop *loop, etude_optimizer *optimizer);

/** Evaluators are the passes from 0 on, as added. */
etude_status etude_loop_add_evaluator(etude_loop *loop, etude_evaluator evaluator);
void etude_loop_clear_evaluators(etude_loop *loop);

/** For init, before_load and after_load, which are the caller's to raise, in that order. */
etude_status etude_loop_raise(etude_loop *loop, etude_event event);

/** Trains one batch, with whatever starts before it and ends after it: the fit, an epoch, due
 *  evaluations. `fitting` turns false with the last. After a failure the fit is over, the clock
 *  shows the completed work, and a new fit goes on from there. */
etude_status etude_loop_step(etude_loop *loop);

/** Ends a fit between steps, without its events, so that the next begins where the clock is then.
 */
etude_status etude_loop_interrupt(etude_loop *loop);

/** Steps until max_duration. If that is reached already, it only does what was left to do. */
etude_status etude_loop_fit(etude_loop *loop);

/** Evaluates the workload's passes `first` to `first + count - 1`, which need not have been added
 *  as evaluators. A listener may call this, or the next, between batches. */
etude_status etude_loop_eval(etude_loop *loop, int first, int count);

/** Runs the model over the pass ETUDE_PREDICTING. */
etude_status etude_loop_predict(etude_loop *loop);

#endif

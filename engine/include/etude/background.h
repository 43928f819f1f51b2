/* Training on a thread of Etude's, which publishes snapshots of the model.
 *
 * While it runs, the context is that thread's, and so are the host's handlers and callbacks. Other
 * calls on the context fail with ETUDE_ERR_BUSY, and nothing of it may be released. In any other
 * phase it is the host's again. Failures here are explained by etude_last_error(NULL). */
#ifndef ETUDE_BACKGROUND_H
#define ETUDE_BACKGROUND_H

#include <etude/trainer.h>

typedef struct etude_background etude_background;

/** Says whether a candidate may serve. `serving` is NULL before the first. */
typedef bool etude_validator(etude_predictor *candidate, etude_predictor *serving, void *user);

/** As a `snapshot_interval`, for a model that is not to be served, or cannot be traced. */
enum { ETUDE_NO_SNAPSHOTS = -1 };

typedef struct etude_background_options {
  size_t size;
  int64_t snapshot_interval; /* in batches; 100 by default. The last batch makes one too. */
  etude_validator *validate;
  void *user;
  int callers; /* as for etude_predictor_prepare, which each snapshot goes through; 1 by default */
  int history; /* how many earlier snapshots are kept to roll back to; 1 by default, at most 64 */
} etude_background_options;

typedef enum etude_phase {
  ETUDE_RUNNING, /* or asleep, until its queue has samples */
  ETUDE_PAUSED,
  ETUDE_FINISHED,
  ETUDE_FAILED,
  ETUDE_CANCELLED,
} etude_phase;

typedef struct etude_report {
  size_t size;
  etude_phase phase;
  etude_status failure; /* in the phase ETUDE_FAILED; the log gets its explanation */
  int64_t batches, samples;
  double loss;             /* of the last batch; NaN before the first */
  int64_t serving_version; /* 0 if none serves yet */
  int64_t published, rejected;
  int64_t dropped_logs; /* for want of a poll; 64 can wait */
} etude_report;

/** Not for a context that shares the host's Lua state. */
ETUDE_API etude_status etude_background_start(etude_trainer *trainer,
                                              const etude_background_options *options,
                                              etude_background **out);

/** Calls the context's `log`, on this thread, for each message that is waiting. Takes no lock.
 *  `report` may be NULL. One thread at a time. */
ETUDE_API etude_status etude_background_poll(etude_background *background, etude_report *report);

/* Any thread may call the rest, but for the release. */

/** The snapshot that serves, in any phase, or ETUDE_ERR_EMPTY. Takes no lock, and never waits. */
ETUDE_API etude_status etude_background_predictor(etude_background *background,
                                                  etude_predictor **out);

/** Lets the snapshot before this one serve, until the next is published. The trainer's own weights
 *  stay as they are. ETUDE_ERR_EMPTY if none is kept. */
ETUDE_API etude_status etude_background_roll_back(etude_background *background);

/** Asks it to pause after this step. */
ETUDE_API void etude_background_pause(etude_background *background);

/** Goes on after a pause, or tries again after a failure. */
ETUDE_API void etude_background_resume(etude_background *background);

/** Asks it to stop for good. That interrupts an evaluation, and a recipe that loops for ever. */
ETUDE_API void etude_background_cancel(etude_background *background);

/** Waits at most so long for a phase other than ETUDE_RUNNING, and returns the phase. */
ETUDE_API etude_phase etude_background_wait(etude_background *background, double seconds);

/** Cancels it, waits for its thread, and delivers the last logs. The trainer remains, unless the
 *  host has released that already. */
ETUDE_API void etude_background_release(etude_background *background);

#endif

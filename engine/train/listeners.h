/* Who hears which event, and in what order. */
#ifndef ETUDE_TRAIN_LISTENERS_H
#define ETUDE_TRAIN_LISTENERS_H

#include "train/state.h"

/** The order at each event. At init it is the reverse, so that loggers are ready for the rest. */
typedef enum etude_role { ETUDE_ALGORITHM, ETUDE_CALLBACK, ETUDE_LOGGER } etude_role;

typedef struct etude_listener {
  const char *name; /* keys its random numbers */
  etude_role role;
  /** Algorithms run by rising phase, then as added. At the events that close a pair (after_forward,
   *  after_loss, after_backward, after_train_batch, and their kin) they unwind in reverse. */
  int phase;
  etude_handler *handlers[ETUDE_EVENT_COUNT]; /* NULL for the events that it does not hear */
  void *user;
} etude_listener;

typedef struct etude_subscription {
  etude_handler *handler;
  void *user;
  int64_t rank[2]; /* by role, then by phase */
  uint64_t stream;
} etude_subscription;

typedef struct etude_listeners {
  ETUDE_LIST(etude_subscription) by_event[ETUDE_EVENT_COUNT];
  ETUDE_LIST(uint64_t) names;
} etude_listeners;

/** Copies the listener. Not during an event. */
etude_status etude_listeners_add(etude_listeners *listeners, etude_state *state,
                                 const etude_listener *listener);

etude_status etude_listeners_raise(const etude_listeners *listeners, etude_state *state,
                                   etude_event event);

void etude_listeners_close(etude_listeners *listeners, etude_context *ctx);

/** Keys random draws by the state's clocks, a stream, and what is being done. */
etude_random_place etude_enter_random_place(etude_state *state, uint64_t stream, uint64_t occasion);

#endif

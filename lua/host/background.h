/* What the training thread and the host's side of a background share. */
#ifndef ETUDE_LUA_BACKGROUND_H
#define ETUDE_LUA_BACKGROUND_H

#include "api/queue.h"
#include "host/guest.h"
#include "predictor/serving.h"

typedef enum etude_request { ETUDE_GO_ON, ETUDE_PAUSE, ETUDE_CANCEL } etude_request;

typedef struct etude_log_entry {
  etude_log_level level;
  char text[ETUDE_MESSAGE_BYTES];
} etude_log_entry;

struct etude_background {
  etude_trainer *trainer;
  etude_background_options options;
  etude_log_sink hosts_log;
  etude_serving serving;
  etude_ring logs;
  pthread_t thread;

  /* These change under the lock, and the first two may be read without it. */
  pthread_mutex_t lock;
  pthread_cond_t changed;
  _Atomic etude_phase phase;
  _Atomic etude_request request;
  etude_queue *awaited; /* that the thread may be asleep on */

  /* The thread's reports. */
  _Atomic etude_status failure;
  _Atomic double loss;
  atomic_int_least64_t batches, samples, published, rejected, dropped_logs;
  bool is_offered; /* a snapshot has been made at `batches` */
};

/** The thread's function. */
void *etude_background_run(void *background);

#endif

/* Which of a run's snapshots serves. Readers never wait; writers wait for each other, and for the
 * moment that a reader takes to add its reference. */
#ifndef ETUDE_PREDICTOR_SERVING_H
#define ETUDE_PREDICTOR_SERVING_H

#include "etude/predictor.h"

#include <pthread.h>
#include <stdatomic.h>

enum { ETUDE_MAX_HISTORY = 64 };

typedef struct etude_serving {
  _Atomic(etude_predictor *) current;
  atomic_int_least64_t version; /* of that one */
  atomic_int readers;

  pthread_mutex_t writing;
  int history, kept;
  etude_predictor *earlier[ETUDE_MAX_HISTORY]; /* the newest last */
} etude_serving;

void etude_serving_open(etude_serving *self, int history);
void etude_serving_close(etude_serving *self);

/** A new reference, or NULL. */
etude_predictor *etude_serving_take(etude_serving *self);

/** Takes the reference. */
void etude_serving_publish(etude_serving *self, etude_predictor *predictor);

/** False if no earlier one is kept. */
bool etude_serving_roll_back(etude_serving *self);

#endif

#include "predictor/serving.h"

#include "predictor/predictor.h"

#include <sched.h>

void etude_serving_open(etude_serving *self, int history) {
  *self = (etude_serving){.history = history};
  (void)pthread_mutex_init(&self->writing, NULL);
}

void etude_serving_close(etude_serving *self) {
  etude_predictor_release(self->current);
  while (self->kept) etude_predictor_release(self->earlier[--self->kept]);
  (void)pthread_mutex_destroy(&self->writing);
}

etude_predictor *etude_serving_take(etude_serving *self) {
  self->readers++;
  etude_predictor *predictor = etude_predictor_retain(self->current);
  self->readers--;
  return predictor;
}

/* Returns the old one's reference, once nobody can be about to add another. */
static etude_predictor *replace(etude_serving *self, etude_predictor *predictor) {
  etude_predictor *old = atomic_exchange(&self->current, predictor);
  self->version = predictor->version;
  while (self->readers) (void)sched_yield();
  return old;
}

void etude_serving_publish(etude_serving *self, etude_predictor *predictor) {
  (void)pthread_mutex_lock(&self->writing);
  etude_predictor *old = replace(self, predictor);
  etude_predictor *forgotten = NULL;
  if (old && self->kept == self->history) {
    forgotten = self->earlier[0];
    self->kept--;
    for (int i = 0; i < self->kept; i++) self->earlier[i] = self->earlier[i + 1];
  }
  if (old) self->earlier[self->kept++] = old;
  (void)pthread_mutex_unlock(&self->writing);
  etude_predictor_release(forgotten);
}

bool etude_serving_roll_back(etude_serving *self) {
  (void)pthread_mutex_lock(&self->writing);
  etude_predictor *withdrawn = self->kept ? replace(self, self->earlier[--self->kept]) : NULL;
  (void)pthread_mutex_unlock(&self->writing);
  const bool has_rolled_back = withdrawn != NULL;
  etude_predictor_release(withdrawn);
  return has_rolled_back;
}

/* The thread that trains. It has the context for as long as the phase is ETUDE_RUNNING. */
#include "host/background.h"

#include "tensor/transfer.h"

#include <sched.h>
#include <stdio.h>

/* The newest message matters most, since it may say why the run has stopped. */
static void keep_log(etude_log_level level, const char *message, void *user) {
  etude_background *self = user;
  etude_log_entry entry = {.level = level};
  (void)snprintf(entry.text, sizeof entry.text, "%s", message);
  while (!etude_ring_put(&self->logs, &entry))
    if (etude_ring_take(&self->logs, NULL)) self->dropped_logs++;
}

static etude_status offer_snapshot(etude_background *self) {
  etude_predictor *candidate = NULL;
  ETUDE_TRY(etude_trainer_snapshot(self->trainer, &candidate));
  self->is_offered = true;
  const etude_status status = etude_predictor_prepare(candidate, self->options.callers);
  if (status) etude_explain(&self->trainer->ctx->error, "%s", etude_last_error(NULL));

  etude_predictor *serving = etude_serving_take(&self->serving);
  etude_validator *validate = self->options.validate;
  const bool passes = !status && (!validate || validate(candidate, serving, self->options.user));
  etude_predictor_release(serving);
  if (passes) {
    etude_serving_publish(&self->serving, candidate);
    self->published++;
  } else {
    etude_predictor_release(candidate);
    self->rejected += !status;
  }
  return status;
}

static etude_status report_progress(etude_background *self, bool wants_snapshot) {
  const etude_state *state = &self->trainer->loop->state;
  const int64_t batch = state->timestamp.batch;
  double loss = self->loss;
  if (state->loss && batch != self->batches)
    ETUDE_TRY(etude_read_real(state->ctx, state->loss, &loss));
  if (batch != self->batches) self->is_offered = false;
  self->loss = loss;
  self->samples = state->timestamp.sample;
  self->batches = batch;
  const int64_t interval = self->options.snapshot_interval;
  if (interval == ETUDE_NO_SNAPSHOTS || batch == 0 || self->is_offered) return ETUDE_OK;
  return wants_snapshot || batch % interval == 0 ? offer_snapshot(self) : ETUDE_OK;
}

static void await(etude_background *self, etude_queue *queue) {
  (void)pthread_mutex_lock(&self->lock);
  etude_queue_release(self->awaited);
  self->awaited = etude_queue_retain(queue);
  (void)pthread_mutex_unlock(&self->lock);
  etude_queue_ask_to_be_woken(queue);
}

/* Until it is done, it fails, or the host wants something else. */
static etude_status train(etude_background *self) {
  etude_trainer *trainer = self->trainer;
  const bool was_loaded = trainer->loop->state.timestamp.batch != self->batches;
  ETUDE_TRY(report_progress(self, was_loaded || self->published + self->rejected == 0));
  bool will_be_woken = false;
  while (self->request == ETUDE_GO_ON && !etude_trainer_done(trainer)) {
    const etude_status status = etude_trainer_step(trainer);
    if (trainer->lacking && will_be_woken)
      etude_queue_sleep(trainer->lacking);
    else if (trainer->lacking)
      await(self, trainer->lacking);
    else
      ETUDE_TRY(status ? status : report_progress(self, etude_trainer_done(trainer)));
    will_be_woken = trainer->lacking && !will_be_woken;
  }
  return ETUDE_OK;
}

static etude_phase take_a_turn(etude_background *self) {
  etude_context *ctx = self->trainer->ctx;
  atomic_store(&ctx->hosting.keeper, etude_thread_error());
  ctx->hosting.log = (etude_log_sink){keep_log, self};
  etude_own_state_watch(ctx->hosting.scripts, true);
  const etude_status status = train(self);
  etude_own_state_watch(ctx->hosting.scripts, false);
  ctx->hosting.log = self->hosts_log;

  if (status && status != ETUDE_ERR_CANCELLED) {
    keep_log(ETUDE_LOG_ERROR, ctx->error.message, self);
    self->failure = status;
    return ETUDE_FAILED;
  }
  if (status) return ETUDE_CANCELLED;
  return etude_trainer_done(self->trainer) ? ETUDE_FINISHED : ETUDE_PAUSED;
}

/* Under the lock. A pause may have been taken back, or have become a cancel, meanwhile. */
static void settle(etude_background *self, etude_phase outcome) {
  etude_hosting *hosting = &self->trainer->ctx->hosting;
  if (outcome == ETUDE_PAUSED && self->request == ETUDE_GO_ON) return;
  atomic_store(&hosting->is_cancelled, false);
  atomic_store(&hosting->keeper, NULL);
  self->phase =
      outcome == ETUDE_PAUSED && self->request == ETUDE_CANCEL ? ETUDE_CANCELLED : outcome;
  (void)pthread_cond_broadcast(&self->changed);
}

void *etude_background_run(void *background) {
  etude_background *self = background;

  /* Otherwise it could take the core from the very thread that has woken it with a sample. */
  (void)pthread_setschedparam(pthread_self(), SCHED_BATCH, &(struct sched_param){0});

  (void)pthread_mutex_lock(&self->lock);
  while (self->phase == ETUDE_RUNNING || self->request != ETUDE_CANCEL) {
    if (self->phase != ETUDE_RUNNING) {
      (void)pthread_cond_wait(&self->changed, &self->lock);
      continue;
    }
    (void)pthread_mutex_unlock(&self->lock);
    const etude_phase outcome = take_a_turn(self);
    (void)pthread_mutex_lock(&self->lock);
    settle(self, outcome);
  }
  (void)pthread_mutex_unlock(&self->lock);
  return NULL;
}

/* The host's side of training in the background. */
#include "host/background.h"

#include "base/background.h"

#include <math.h>

enum { USUAL_SNAPSHOT_INTERVAL = 100, WAITING_LOGS = 64 };

static etude_status read_options(const etude_background_options *given,
                                 etude_background_options *own) {
  ETUDE_TRY(ETUDE_READ_SIZED(etude_thread_error(), etude_background_options, given, own));
  if (!own->snapshot_interval) own->snapshot_interval = USUAL_SNAPSHOT_INTERVAL;
  if (!own->callers) own->callers = 1;
  if (!own->history) own->history = 1;
  if (own->snapshot_interval >= ETUDE_NO_SNAPSHOTS && own->callers > 0 && own->history > 0 &&
      own->history <= ETUDE_MAX_HISTORY)
    return ETUDE_OK;
  return etude_fail(etude_thread_error(), ETUDE_ERR_ARGUMENT,
                    "a background's options must not be negative, nor its history over %d",
                    ETUDE_MAX_HISTORY);
}

static void free_background(etude_background *self) {
  const etude_allocator *allocator = &self->trainer->ctx->allocator;
  etude_queue_release(self->awaited);
  etude_serving_close(&self->serving);
  etude_ring_close(&self->logs, allocator);
  (void)pthread_cond_destroy(&self->changed);
  (void)pthread_mutex_destroy(&self->lock);
  etude_free(allocator, self);
}

/* Until the thread takes it, the context is no thread's. */
static void hand_over(etude_background *self) {
  atomic_store(&self->trainer->ctx->hosting.keeper, self);
  self->failure = ETUDE_OK;
  self->phase = ETUDE_RUNNING;
}

static etude_status start_thread(etude_background *self) {
  etude_context *ctx = self->trainer->ctx;
  if (!etude_ring_open(&self->logs, &ctx->allocator, WAITING_LOGS, sizeof(etude_log_entry)))
    return etude_fail(etude_thread_error(), ETUDE_ERR_MEMORY,
                      "out of memory for a background's logs");
  hand_over(self);
  if (etude_start_background(&self->thread, etude_background_run, self)) return ETUDE_OK;
  atomic_store(&ctx->hosting.keeper, NULL);
  return etude_fail(etude_thread_error(), ETUDE_ERR_DEVICE, "the system would not start a thread");
}

etude_status etude_background_start(etude_trainer *trainer, const etude_background_options *options,
                                    etude_background **out) {
  etude_error *error = etude_thread_error();
  etude_background_options own;
  ETUDE_TRY(etude_admit(etude_context_of(trainer), __func__));
  ETUDE_NEED(error, out);
  ETUDE_TRY(read_options(options, &own));
  etude_context *ctx = trainer->ctx;
  if (!ctx->hosting.close_scripts)
    return etude_fail(
        error, ETUDE_ERR_ARGUMENT,
        "another thread cannot use the host's Lua state; train in a context that has its own");
  if (ctx->ranks.world)
    return etude_fail(error, ETUDE_ERR_ARGUMENT,
                      "a rank cannot train in the background, since the others would wait for it");
  if (ctx->hosting.has_background || etude_own_state_is_running(ctx->hosting.scripts))
    return etude_fail(error, ETUDE_ERR_ARGUMENT,
                      "a context can have one background, which no callback can start");

  etude_background *self = etude_allocate(&ctx->allocator, 1, sizeof *self);
  if (!self) return etude_fail(error, ETUDE_ERR_MEMORY, "out of memory for a background");
  *self = (etude_background){
      .trainer = trainer, .options = own, .hosts_log = ctx->hosting.log, .loss = NAN};
  etude_serving_open(&self->serving, own.history);
  (void)pthread_mutex_init(&self->lock, NULL);
  etude_init_timed_condition(&self->changed);
  const etude_status status = start_thread(self);
  if (status) {
    free_background(self);
    return status;
  }
  ctx->hosting.has_background = true;
  trainer->references++;
  *out = self;
  return ETUDE_OK;
}

etude_status etude_background_poll(etude_background *background, etude_report *report) {
  ETUDE_NEED(etude_thread_error(), background);

  /* The phase is read first, so that the log of a failure comes no later than its report. */
  etude_report own = {.phase = background->phase};
  const etude_log_sink log = background->hosts_log;
  etude_log_entry entry;
  for (int count = 0; count < WAITING_LOGS && etude_ring_take(&background->logs, &entry); count++)
    if (log.write) log.write(entry.level, entry.text, log.user);
  if (!report) return ETUDE_OK;

  own.failure = own.phase == ETUDE_FAILED ? background->failure : ETUDE_OK;
  own.batches = background->batches;
  own.samples = background->samples;
  own.loss = background->loss;
  own.serving_version = background->serving.version;
  own.published = background->published;
  own.rejected = background->rejected;
  own.dropped_logs = background->dropped_logs;
  return ETUDE_WRITE_SIZED(etude_thread_error(), etude_report, report, &own);
}

etude_status etude_background_predictor(etude_background *background, etude_predictor **out) {
  ETUDE_NEED(etude_thread_error(), background, out);
  etude_predictor *serving = etude_serving_take(&background->serving);
  if (!serving) return etude_fail(etude_thread_error(), ETUDE_ERR_EMPTY, "no snapshot serves yet");
  *out = serving;
  return ETUDE_OK;
}

etude_status etude_background_roll_back(etude_background *background) {
  ETUDE_NEED(etude_thread_error(), background);
  if (etude_serving_roll_back(&background->serving)) return ETUDE_OK;
  return etude_fail(etude_thread_error(), ETUDE_ERR_EMPTY, "no earlier snapshot is kept");
}

static void ask(etude_background *self, etude_request request) {
  if (!self) return;
  (void)pthread_mutex_lock(&self->lock);
  if (self->request != ETUDE_CANCEL && self->phase != ETUDE_CANCELLED) {
    const bool runs = self->phase == ETUDE_RUNNING;
    if (request == ETUDE_GO_ON && !runs) hand_over(self);
    if (request == ETUDE_CANCEL && runs)
      atomic_store(&self->trainer->ctx->hosting.is_cancelled, true);
    if (request == ETUDE_CANCEL && self->phase == ETUDE_PAUSED) self->phase = ETUDE_CANCELLED;
  }
  if (self->request != ETUDE_CANCEL) self->request = request;
  if (self->awaited) etude_queue_wake(self->awaited);
  (void)pthread_cond_broadcast(&self->changed);
  (void)pthread_mutex_unlock(&self->lock);
}

void etude_background_pause(etude_background *background) {
  ask(background, ETUDE_PAUSE);
}

void etude_background_resume(etude_background *background) {
  ask(background, ETUDE_GO_ON);
}

void etude_background_cancel(etude_background *background) {
  ask(background, ETUDE_CANCEL);
}

etude_phase etude_background_wait(etude_background *background, double seconds) {
  if (!background) return ETUDE_CANCELLED;
  const struct timespec deadline = etude_deadline_after(seconds);
  (void)pthread_mutex_lock(&background->lock);
  while (background->phase == ETUDE_RUNNING &&
         pthread_cond_timedwait(&background->changed, &background->lock, &deadline) == 0)
    continue;
  const etude_phase phase = background->phase;
  (void)pthread_mutex_unlock(&background->lock);
  return phase;
}

void etude_background_release(etude_background *background) {
  if (!background) return;
  etude_background_cancel(background);
  (void)pthread_join(background->thread, NULL);
  (void)etude_background_poll(background, NULL);
  etude_trainer *trainer = background->trainer;
  trainer->ctx->hosting.has_background = false;
  free_background(background);
  etude_trainer_release(trainer);
}

#include "api/support.h"

#include <pthread.h>
#include <sched.h>
#include <time.h>

enum { PATIENCE_SECONDS = 120 };

static const etude_field_type POINT[] = {{"input", ETUDE_FLOAT32, 1, {1}},
                                         {"target", ETUDE_FLOAT32, 1, {1}}};

static etude_background *start(host *self, const char *recipe,
                               const etude_background_options *options) {
  etude_background *background = NULL;
  assert_ok(NULL, etude_background_start(run_recipe(self, recipe), options, &background));
  return background;
}

static etude_report report_of(etude_background *background) {
  etude_report report = {.size = sizeof report};
  assert_ok(NULL, etude_background_poll(background, &report));
  return report;
}

static void await_batches(etude_background *background, int64_t batches) {
  const time_t start = time(NULL);
  while (report_of(background).batches < batches) {
    assert_int_equal(etude_background_wait(background, 0.001), ETUDE_RUNNING);
    assert_true(time(NULL) - start < PATIENCE_SECONDS);
  }
}

static double served_weight(etude_background *background) {
  etude_predictor *serving = NULL;
  assert_ok(NULL, etude_background_predictor(background, &serving));
  const double weight = predicted(serving, 1);
  etude_predictor_release(serving);
  return weight;
}

static void it_trains_to_the_end_and_can_be_rolled_back(void **state) {
  host *self = *state;
  etude_background *background = start(
      self, "return line()", SIZED(etude_background_options, .snapshot_interval = 3, .history = 2));
  assert_int_equal(etude_background_wait(background, PATIENCE_SECONDS), ETUDE_FINISHED);
  const etude_report report = report_of(background);
  assert_true(report.batches == 10 && report.samples == 40 && report.published == 4 &&
              report.serving_version == 10);
  assert_near(report.loss, 7.5 * pow(2 - weight_after(9), 2), 1e-5);
  assert_near(served_weight(background), weight_after(10), 1e-6);

  for (int version = 9; version >= 6; version -= 3) {
    assert_ok(NULL, etude_background_roll_back(background));
    assert_int_equal(report_of(background).serving_version, version);
    assert_near(served_weight(background), weight_after(version), 1e-6);
  }
  assert_fails(NULL, etude_background_roll_back(background), ETUDE_ERR_EMPTY,
               "no earlier snapshot");
  etude_background_release(background);
}

static bool is_below_one(etude_predictor *candidate, etude_predictor *serving, void *firsts) {
  float y = NAN;
  *(int *)firsts += !serving;
  return !etude_predict_f32(candidate, (float[]){1}, 1, &y, 1) && y < 1;
}

static void only_a_snapshot_that_passes_serves(void **state) {
  host *self = *state;
  int firsts = 0;
  etude_background *background =
      start(self, "return line()", SIZED(etude_background_options, 1, is_below_one, &firsts));
  assert_int_equal(etude_background_wait(background, PATIENCE_SECONDS), ETUDE_FINISHED);
  const etude_report report = report_of(background);
  assert_true(weight_after(4) < 1 && weight_after(5) > 1);
  assert_true(report.serving_version == 4 && report.published == 4 && report.rejected == 6 &&
              firsts == 1);
  etude_background_release(background);
}

static void a_script_error_leaves_the_last_snapshot_serving(void **state) {
  host *self = *state;
  etude_background *background =
      start(self,
            "local function check(_, state) if state.timestamp.batch == 5 and not host.mended then "
            "print('soon') error('planned') end end "
            "return line({ callbacks = { { batch_start = check } } })",
            SIZED(etude_background_options, .snapshot_interval = 2));
  assert_int_equal(etude_background_wait(background, PATIENCE_SECONDS), ETUDE_FAILED);
  assert_string_equal(self->log, "");
  assert_int_equal(report_of(background).failure, ETUDE_ERR_SCRIPT);
  assert_mentions(self->log, "I:soon\nE:recipe:1: planned\nstack traceback:");
  assert_near(served_weight(background), weight_after(4), 1e-6);

  assert_ok(self->ctx, etude_set(self->ctx, "mended", etude_boolean_value(true)));
  etude_background_resume(background);
  assert_int_equal(etude_background_wait(background, PATIENCE_SECONDS), ETUDE_FINISHED);
  assert_near(served_weight(background), weight_after(10), 1e-6);
  etude_background_release(background);
}

static void a_pause_gives_the_context_back(void **state) {
  host *self = *state;
  etude_background *background = start(self, "return line({ max_duration = '1e9ba' })", NULL);
  etude_background *second = NULL;
  for (int turn = 0; turn < 20; turn++) {
    assert_fails(self->ctx, etude_trainer_step(self->trainer), ETUDE_ERR_BUSY, "in the background");
    await_batches(background, report_of(background).batches + turn % 3);
    etude_background_pause(background);
    assert_int_equal(etude_background_wait(background, PATIENCE_SECONDS), ETUDE_PAUSED);
    const int64_t batches = report_of(background).batches;
    assert_true(number_at(self, "timestamp.batch") == (double)batches);
    assert_fails(NULL, etude_background_start(self->trainer, NULL, &second), ETUDE_ERR_ARGUMENT,
                 "one background");
    etude_background_resume(background);
  }
  etude_background_release(background);
  assert_ok(self->ctx, etude_trainer_step(self->trainer));
}

static void cancelling_ends_a_loop_and_an_endless_evaluation(void **state) {
  host *self = *state;
  static const char *const STUCK[] = {
      "return line({ callbacks = { { batch_end = function() print('stuck') while true do "
      "pcall(error) end end } } })",
      "local spin = coroutine.wrap(function() print('stuck') while true do end end) "
      "return line({ callbacks = { { batch_end = function() spin() end } } })",
      /* No line of the recipe's runs while this one evaluates. */
      "local x = etude.ones({ 1, 1 }):expand({ 1 << 24, 1 }) "
      "local endless = data.Loader(data.tensors({ input = x, target = x }), { batch_size = 1 }) "
      "return line({ eval_dataloader = endless, callbacks = { { eval_start = function() "
      "print('stuck') end } } })",
  };
  for (size_t i = 0; i < COUNT_OF(STUCK); i++) {
    self->log[0] = '\0';
    etude_background *background = start(self, STUCK[i], NULL);
    while (report_of(background).phase == ETUDE_RUNNING && !self->log[0]) (void)sched_yield();
    etude_background_cancel(background);
    assert_int_equal(etude_background_wait(background, PATIENCE_SECONDS), ETUDE_CANCELLED);
    etude_background_release(background);
    assert_string_equal(self->log, "I:stuck\n");
  }
  assert_ok(self->ctx, etude_trainer_fit(run_recipe(self, "return line()")));
}

static void the_trainer_may_be_released_first(void **state) {
  host *self = *state;
  etude_background *background = start(self, "return line()", NULL);
  assert_int_equal(etude_background_wait(background, PATIENCE_SECONDS), ETUDE_FINISHED);
  etude_trainer_release(self->trainer);
  self->trainer = NULL;
  assert_near(served_weight(background), weight_after(10), 1e-6);
  etude_background_release(background);
}

static void a_run_that_is_loaded_again_serves_again(void **state) {
  host *self = *state;
  const void *saved = NULL;
  size_t bytes = 0;
  etude_background *background = NULL;
  assert_ok(self->ctx, etude_trainer_step(run_recipe(self, "return line()")));
  assert_ok(self->ctx, etude_trainer_save_to_memory(self->trainer, &saved, &bytes));
  assert_ok(NULL, etude_background_start(self->trainer, NULL, &background));
  for (int64_t published = 2; published <= 4; published += 2) {
    assert_int_equal(etude_background_wait(background, PATIENCE_SECONDS), ETUDE_FINISHED);
    assert_int_equal(report_of(background).published, published); /* at batches 1 and 10 */
    assert_ok(self->ctx, etude_trainer_load_from_memory(self->trainer, saved, bytes));
    etude_background_resume(background);
  }
  etude_background_release(background);
}

static void a_model_that_cannot_be_traced_trains_without_snapshots(void **state) {
  host *self = *state;
  etude_background *background =
      start(self,
            "local Peek = nn.module('Peek') function Peek:init() self.w = nn.Linear(1, 1) end "
            "function Peek:forward(x) return self.w(x) * math.min(1, x:max():item()) end "
            "return line({ model = etude.Regressor(Peek()) })",
            SIZED(etude_background_options, .snapshot_interval = ETUDE_NO_SNAPSHOTS));
  assert_int_equal(etude_background_wait(background, PATIENCE_SECONDS), ETUDE_FINISHED);
  assert_true(report_of(background).batches == 10 && report_of(background).published == 0);
  etude_background_release(background);
}

static void a_queue_refuses_what_waits_for_an_epoch(void **state) {
  host *self = *state;
  etude_queue *queue = NULL;
  assert_ok(self->ctx,
            etude_queue_new(self->ctx, "points", SIZED(etude_queue_options, POINT, 2, 16), &queue));
  assert_ok(self->ctx, etude_set(self->ctx, "folder", etude_string_value(self->folder)));
#define FED "local fed = host.points:loader({ batch_size = 4 }) return line({ "
  assert_fails(self->ctx,
               try_recipe(self, FED "train_dataloader = fed, save_folder = host.folder })"),
               ETUDE_ERR_SCRIPT, "give a save_interval");
  assert_fails(self->ctx, try_recipe(self, FED "eval_dataloader = fed })"), ETUDE_ERR_SCRIPT,
               "cannot be an eval_dataloader");
#undef FED
  etude_queue_release(queue);
}

static void the_newest_logs_wait_for_a_poll(void **state) {
  host *self = *state;
  etude_background *background = start(
      self,
      "return line({ callbacks = { { fit_end = function() for i = 1, 70 do print(i) end end } } })",
      NULL);
  assert_int_equal(etude_background_wait(background, PATIENCE_SECONDS), ETUDE_FINISHED);
  assert_int_equal(report_of(background).dropped_logs, 6);
  assert_memory_equal(self->log, "I:7\nI:8\n", 8);
  etude_background_release(background);
}

typedef struct controller {
  etude_background *background;
  etude_queue *queue;
  atomic_bool stops;
  atomic_int mistakes, answers;
} controller;

/* Whatever it is served must be a weight that the run has had. */
static void *push_and_predict(void *user) {
  controller *self = user;
  for (int tick = 0; !self->stops; tick++) {
    const float x = (float)(1 + tick % 4);
    float y = NAN;
    etude_predictor *serving = NULL;
    self->mistakes += etude_queue_push(self->queue, (float[]){x, 2 * x}, 2) != ETUDE_OK;
    if (tick % 50 == 0) (void)etude_background_roll_back(self->background);
    if (etude_background_predictor(self->background, &serving)) continue;
    self->mistakes += etude_predict_f32(serving, &x, 1, &y, 1) || !(y > 0 && y <= 2.001F * x);
    self->answers++;
    etude_predictor_release(serving);
    (void)sched_yield();
  }
  return NULL;
}

static void threads_push_and_predict_and_an_empty_queue_takes_no_work(void **state) {
  host *self = *state;
  controller shared = {0};
  assert_ok(self->ctx, etude_queue_new(self->ctx, "points",
                                       SIZED(etude_queue_options, POINT, 2, 16), &shared.queue));
  shared.background = start(self,
                            "return line({ max_duration = false, train_dataloader = "
                            "host.points:loader({ batch_size = 4, replay = 8 }) })",
                            SIZED(etude_background_options, .snapshot_interval = 5));
  etude_predictor *none = NULL;
  assert_fails(NULL, etude_background_predictor(shared.background, &none), ETUDE_ERR_EMPTY, "yet");

  pthread_t threads[2];
  for (int i = 0; i < 2; i++)
    assert_int_equal(pthread_create(&threads[i], NULL, push_and_predict, &shared), 0);
  await_batches(shared.background, 100);
  shared.stops = true;
  for (int i = 0; i < 2; i++) assert_int_equal(pthread_join(threads[i], NULL), 0);
  assert_true(shared.mistakes == 0 && shared.answers > 0);

  /* Any look at the queue from Lua allocates, so a thread that kept looking would never be still.
   */
  const time_t begun = time(NULL);
  for (long made = -1; made != self->memory.made;) {
    made = self->memory.made;
    assert_int_equal(etude_background_wait(shared.background, 0.2), ETUDE_RUNNING);
    assert_true(time(NULL) - begun < PATIENCE_SECONDS);
  }
  const int64_t batches = report_of(shared.background).batches;
  assert_ok(NULL, etude_queue_push(shared.queue, (float[]){1, 2}, 2));
  await_batches(shared.background, batches + 1);
  etude_background_pause(shared.background);
  assert_int_equal(etude_background_wait(shared.background, PATIENCE_SECONDS), ETUDE_PAUSED);
  assert_near(number_at(self, WEIGHT), 2, 1e-3);
  etude_background_release(shared.background);
  etude_queue_release(shared.queue);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      host_test(it_trains_to_the_end_and_can_be_rolled_back),
      host_test(only_a_snapshot_that_passes_serves),
      host_test(a_script_error_leaves_the_last_snapshot_serving),
      host_test(a_pause_gives_the_context_back),
      host_test(cancelling_ends_a_loop_and_an_endless_evaluation),
      host_test(the_trainer_may_be_released_first),
      host_test(a_run_that_is_loaded_again_serves_again),
      host_test(a_model_that_cannot_be_traced_trains_without_snapshots),
      host_test(a_queue_refuses_what_waits_for_an_epoch),
      host_test(the_newest_logs_wait_for_a_poll),
      host_test(threads_push_and_predict_and_an_empty_queue_takes_no_work),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}

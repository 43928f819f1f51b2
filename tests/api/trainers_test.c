#include "api/support.h"

/* It has weights, running statistics, moments, a shuffled order and dropout. */
static const char RICH[] =
    "etude.seed(1); local x = etude.randn({ 24, 3 }) "
    "local layers = { nn.Linear(3, 8), nn.BatchNorm1d(8), nn.Dropout(0.2), nn.Linear(8, 1) } "
    "local rows = data.tensors({ input = x, target = x:narrow(2, 1, 1) }) "
    "local trainer = etude.Trainer({ model = etude.Regressor(nn.Sequential(layers)), "
    "  train_dataloader = data.Loader(rows, { batch_size = 8, shuffle = true }), "
    "  eval_dataloader = data.Loader(rows, { batch_size = 8 }), load_path = host.load_path, "
    "  optimizers = etude.optim.AdamW({ lr = 0.01 }), max_duration = '4ep' }) "
    "if host.fits then trainer:fit() end return trainer";

static double final_error(host *self) {
  assert_ok(self->ctx, etude_trainer_fit(self->trainer));
  assert_ok(self->ctx, etude_trainer_eval(self->trainer));
  return number_at(self, "eval_metrics.eval.mean_squared_error");
}

static void take_steps(host *self, int count) {
  for (int step = 0; step < count; step++) assert_ok(self->ctx, etude_trainer_step(self->trainer));
}

static void steps_descend_and_then_do_nothing(void **state) {
  host *self = *state;
  etude_trainer *trainer = run_recipe(self, "return line()");
  for (int step = 1; step <= 10; step++) {
    assert_false(etude_trainer_done(trainer));
    take_steps(self, 1);
    assert_near(number_at(self, WEIGHT), weight_after(step), 1e-6);
  }
  assert_true(etude_trainer_done(trainer));
  take_steps(self, 1);
  assert_true(number_at(self, "timestamp.batch") == 10);

  assert_ok(self->ctx, etude_state_set(etude_trainer_state(trainer), "max_duration",
                                       etude_string_value("12ba")));
  assert_ok(self->ctx, etude_trainer_fit(trainer));
  assert_near(number_at(self, WEIGHT), weight_after(12), 1e-6);
}

static void steps_and_snapshots_change_no_bit_of_a_fit(void **state) {
  host *self = *state;
  run_recipe(self, RICH);
  while (!etude_trainer_done(self->trainer)) {
    etude_predictor *snapshot = NULL;
    take_steps(self, 1);
    assert_ok(self->ctx, etude_trainer_snapshot(self->trainer, &snapshot));
    etude_predictor_release(snapshot);
  }
  const double stepped = final_error(self);
  assert_ok(self->ctx, etude_set(self->ctx, "fits", etude_boolean_value(true)));
  assert_true(etude_trainer_done(run_recipe(self, RICH)));
  assert_true(final_error(self) == stepped);
}

static void a_file_can_require_its_neighbours(void **state) {
  host *self = *state;
  static const char RECIPE[] = "\xEF\xBB\xBFprint(require('part'))\r\nreturn 3";
  write_file(self->folder, "part.lua", "return 'found'", 14);
  const scratch_path path = write_file(self->folder, "recipe.lua", RECIPE, sizeof RECIPE - 1);
  assert_fails(self->ctx, etude_trainer_from_file(self->ctx, path.text, &self->trainer),
               ETUDE_ERR_SCRIPT, "must return an etude.Trainer, but returned 3");
  assert_mentions(self->log, "I:found");
  assert_fails(self->ctx, etude_trainer_from_file(self->ctx, "/nowhere.lua", &self->trainer),
               ETUDE_ERR_IO, "/nowhere.lua");
  assert_fails(self->ctx, etude_trainer_from_string(self->ctx, "x =", &self->trainer),
               ETUDE_ERR_SCRIPT, "recipe:1:");
}

static etude_status double_the_loss(etude_state *run, etude_event event, void *user) {
  (void)event, (void)user;
  etude_context *ctx = etude_state_context(run);
  etude_value loss;
  etude_tensor *doubled = NULL;
  etude_status status = etude_state_get(run, "loss", &loss);
  if (!status) status = etude_tensor_scale(ctx, loss.tensor, 2, 0, &doubled);
  if (!status) status = etude_state_set(run, "loss", etude_tensor_value(doubled));
  etude_tensor_release(ctx, doubled);
  return status;
}

static etude_status stop_at_three(etude_state *run, etude_event event, void *user) {
  (void)event, (void)user;
  etude_value batch;
  const etude_status status = etude_state_get(run, "timestamp.batch", &batch);
  return !status && batch.integer == 3 ? etude_state_stop_training(run) : status;
}

static void handlers_read_and_write_the_state(void **state) {
  host *self = *state;
  etude_trainer *trainer = run_recipe(self, "return line()");
  etude_state *run = etude_trainer_state(trainer);
  assert_ok(self->ctx, etude_trainer_on(trainer, ETUDE_EVENT_AFTER_LOSS, double_the_loss, NULL));
  assert_ok(self->ctx, etude_trainer_on(trainer, ETUDE_EVENT_BATCH_END, stop_at_three, NULL));
  assert_ok(self->ctx,
            etude_state_set(run, "optimizers.1.param_groups.1.lr", etude_number_value(0.005)));
  assert_ok(self->ctx, etude_trainer_fit(trainer));
  assert_near(number_at(self, WEIGHT), weight_after(3), 1e-6);

  etude_value value;
  assert_ok(self->ctx, etude_state_get(run, "max_duration", &value));
  assert_string_equal(value.string, "3ba");
  assert_fails(self->ctx, etude_state_get(run, "timestmp.batch", &value), ETUDE_ERR_ARGUMENT,
               "did you mean 'timestamp'");
  assert_fails(self->ctx, etude_state_get(run, "run_name.x.y", &value), ETUDE_ERR_ARGUMENT,
               "'run_name' is '");
  assert_fails(self->ctx, etude_state_get(run, "model", &value), ETUDE_ERR_ARGUMENT,
               "model is a table");
  assert_fails(self->ctx, double_the_loss(run, ETUDE_NO_EVENT, NULL), ETUDE_ERR_ARGUMENT,
               "after_loss");
}

static void checkpoints_resume_bit_for_bit(void **state) {
  host *self = *state;
  const scratch_path path = path_in(self->folder, "new/{odd}.safetensors");
  const scratch_path plain = path_in(self->folder, "plain.safetensors");
  const void *data = NULL;
  size_t bytes = 0;
  run_recipe(self, RICH);
  take_steps(self, 4);
  assert_ok(self->ctx, etude_trainer_save(self->trainer, path.text));
  assert_ok(self->ctx, etude_trainer_save(self->trainer, plain.text));
  assert_ok(self->ctx, etude_trainer_save_to_memory(self->trainer, &data, &bytes));
  take_steps(self, 4);

  /* In mid-fit, and from the trainer's own bytes. */
  assert_ok(self->ctx, etude_trainer_load_from_memory(self->trainer, data, bytes));
  assert_true(number_at(self, "timestamp.batch") == 4);
  const double resumed = final_error(self);

  assert_ok(self->ctx, etude_trainer_load(run_recipe(self, RICH), path.text));
  assert_true(final_error(self) == resumed);
  run_recipe(self, RICH);
  assert_true(final_error(self) == resumed);
  assert_ok(self->ctx, etude_set(self->ctx, "load_path", etude_string_value(plain.text)));
  run_recipe(self, RICH);
  assert_true(number_at(self, "timestamp.batch") == 4 && final_error(self) == resumed);
}

static void a_damaged_checkpoint_changes_nothing(void **state) {
  host *self = *state;
  const void *data = NULL;
  size_t bytes = 0;
  etude_trainer *trainer = run_recipe(self, "return line()");
  take_steps(self, 1);
  assert_ok(self->ctx, etude_trainer_save_to_memory(trainer, &data, &bytes));
  char *copy = memcpy(test_malloc(bytes), data, bytes);
  take_steps(self, 1);
  copy[bytes - 1] ^= 1;
  assert_fails(self->ctx, etude_trainer_load_from_memory(trainer, copy, bytes), ETUDE_ERR_DATA,
               "checksum");
  assert_fails(self->ctx, etude_trainer_load_from_memory(trainer, copy, bytes - 1), ETUDE_ERR_DATA,
               "cut short");
  assert_fails(self->ctx, etude_trainer_load_from_memory(trainer, copy, 3), ETUDE_ERR_DATA,
               "cut short");
  assert_fails(self->ctx, etude_trainer_load(trainer, "/nowhere"), ETUDE_ERR_IO, "/nowhere");
  assert_fails(self->ctx, etude_trainer_save(trainer, "/dev/null/x"), ETUDE_ERR_IO, "/dev/null");
  test_free(copy);
  take_steps(self, 1);
  assert_near(number_at(self, WEIGHT), weight_after(3), 1e-6);
}

typedef struct frame_watch {
  int entered, left;
} frame_watch;

/* A frame of the host's, with Lua both above and below it. */
static etude_status call_into_lua(etude_state *run, etude_event event, void *user) {
  (void)event;
  frame_watch *watch = user;
  watch->entered++;
  const etude_status status = etude_state_set(run, "model", etude_integer_value(1));
  watch->left++;
  return status;
}

static etude_status run_everything(host *self) {
  const etude_status status = etude_trainer_fit(self->trainer);
  return status ? status : etude_trainer_eval(self->trainer);
}

static void row_38_an_error_at_any_event_comes_back_with_its_traceback(void **state) {
  host *self = *state;
#define NAME_OF(name, text) text,
  static const char *const NAMES[] = {ETUDE_EVENT_MAP(NAME_OF)};
  static const char RECIPE[] =
      "local has_failed; local function fail_once() if not has_failed then has_failed = true; "
      "error('planned') end end "
      "local x = etude.ones({ 2, 1 }); local loader = data.Loader(data.tensors({ input = x, target "
      "= x }), { batch_size = 2 }) "
      "local trainer = line({ callbacks = { { [host.event] = fail_once } }, eval_dataloader = "
      "loader, "
      "  max_duration = '2iter', iteration_length = '1ep' }) "
      "trainer:predict(loader) return trainer";
  for (int event = 0; event < ETUDE_EVENT_COUNT; event++) {
    assert_ok(self->ctx, etude_set(self->ctx, "event", etude_string_value(NAMES[event])));
    etude_status status = try_recipe(self, RECIPE);
    if (!status) status = run_everything(self);
    assert_fails(self->ctx, status, ETUDE_ERR_SCRIPT, "recipe:1: planned\nstack traceback:");
    if (!self->trainer) continue;
    assert_ok(self->ctx, run_everything(self));
    assert_near(number_at(self, WEIGHT), weight_after(2), 1e-6);
  }

  frame_watch watch = {0};
  assert_ok(self->ctx, etude_trainer_on(run_recipe(self, "return line()"), ETUDE_EVENT_BATCH_START,
                                        call_into_lua, &watch));
  assert_fails(self->ctx, etude_trainer_step(self->trainer), ETUDE_ERR_ARGUMENT, "state.model");
  assert_true(watch.entered == 1 && watch.left == 1);
  assert_fails(self->ctx, try_recipe(self, "error({})"), ETUDE_ERR_SCRIPT, "table: 0x");
}

static etude_status misbehave(etude_state *run, etude_event event, void *user) {
  (void)event;
  host *self = user;
  const void *data = NULL;
  size_t bytes = 0;
  assert_fails(self->ctx, etude_trainer_step(self->trainer), ETUDE_ERR_SCRIPT,
               "inside the same trainer");
  assert_fails(self->ctx, etude_trainer_save_to_memory(self->trainer, &data, &bytes),
               ETUDE_ERR_ARGUMENT, "between its steps");
  assert_fails(self->ctx, etude_trainer_on(self->trainer, event, misbehave, self),
               ETUDE_ERR_ARGUMENT, "during batch_end");
  return etude_set_error(etude_state_context(run), ETUDE_ERR_IO, "the sensor is off");
}

static void a_handlers_failure_keeps_its_status(void **state) {
  host *self = *state;
  assert_ok(self->ctx, etude_trainer_on(run_recipe(self, "return line()"), ETUDE_EVENT_BATCH_END,
                                        misbehave, self));
  assert_fails(self->ctx, etude_trainer_step(self->trainer), ETUDE_ERR_IO, "the sensor is off");
  assert_true(number_at(self, "timestamp.batch") == 1);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      host_test(steps_descend_and_then_do_nothing),
      host_test(steps_and_snapshots_change_no_bit_of_a_fit),
      host_test(a_file_can_require_its_neighbours),
      host_test(handlers_read_and_write_the_state),
      host_test(checkpoints_resume_bit_for_bit),
      host_test(a_damaged_checkpoint_changes_nothing),
      host_test(row_38_an_error_at_any_event_comes_back_with_its_traceback),
      host_test(a_handlers_failure_keeps_its_status),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}

/* What a host gives to its recipes. */
#include "api/support.h"

#include <pthread.h>

static void values_arrive_by_name(void **state) {
  host *self = *state;
  etude_context *ctx = self->ctx;
  assert_ok(ctx, etude_set(ctx, "count", etude_integer_value(INT64_MAX)));
  assert_ok(ctx, etude_set(ctx, "rate", etude_number_value(0.5)));
  assert_ok(ctx, etude_set(ctx, "name", etude_string_value("Ada")));
  assert_ok(ctx, etude_set(ctx, "flag", etude_boolean_value(false)));
  run_recipe(self, "print(host.count, host.rate, host.name, host.flag, host.other) "
                   "etude.warn('careful') return line()");
  assert_string_equal(self->log, "I:9223372036854775807\t0.5\tAda\tfalse\tnil\nW:careful\n");
}

static void lent_data_is_read_as_it_is_at_each_step(void **state) {
  host *self = *state;
  float x[] = {1, 2, 3, 4};
  float y[] = {0, 0, 0, 0};
  assert_ok(self->ctx, etude_lend(self->ctx, "x", x, ETUDE_FLOAT32, SHAPE(4, 1)));
  assert_ok(self->ctx, etude_lend(self->ctx, "y", y, ETUDE_FLOAT32, SHAPE(4, 1)));
  run_recipe(self, "etude.configure({ device = 'reference' }) "
                   "return line({ train_dataloader = data.Loader(data.tensors({ input = host.x, "
                   "target = host.y }), { batch_size = 4 }) })");
  assert_ok(self->ctx, etude_trainer_step(self->trainer));
  for (int i = 0; i < 4; i++) y[i] = 2 * x[i];
  assert_ok(self->ctx, etude_trainer_step(self->trainer));
  assert_near(number_at(self, WEIGHT), weight_after(1), 1e-6);
  close_context(self);
}

static void row_36_a_release_hook_runs_once(void **state) {
  host *self = *state;
  int releases[2] = {0};
  float values[] = {1, 2, 3};
  for (int i = 0; i < 2; i++)
    assert_ok(self->ctx, etude_lend_buffer(self->ctx, i ? "kept" : "dropped",
                                           SIZED(etude_buffer, values, ETUDE_FLOAT32, 1, {3},
                                                 count_release, &releases[i])));
  run_recipe(self, "view, host.dropped = host.dropped:narrow(1, 3, 1), nil; collectgarbage() "
                   "print(view:item()) return line()");
  assert_true(releases[0] == 0 && strcmp(self->log, "I:3.0\n") == 0);
  run_recipe(self, "view = nil; collectgarbage(); etude.synchronize() return line()");
  assert_true(releases[0] == 1 && releases[1] == 0);
  close_context(self);
  assert_true(releases[0] == 1 && releases[1] == 1);
}

static etude_status scale(etude_context *ctx, const etude_value *arguments, int count,
                          etude_value *result, void *user) {
  (void)user;
  if (count != 2) return ETUDE_ERR_DATA;
  if (arguments[0].kind != ETUDE_VALUE_TENSOR) {
    *result = etude_number_value(arguments[0].number * arguments[1].number);
    return ETUDE_OK;
  }
  result->kind = ETUDE_VALUE_TENSOR;
  return etude_tensor_scale(ctx, arguments[0].tensor, arguments[1].number, 0, &result->tensor);
}

static void functions_take_and_give_values_and_gradients(void **state) {
  host *self = *state;
  int releases = 0;
  assert_ok(self->ctx,
            etude_register_function(self->ctx, "scale",
                                    SIZED(etude_function, scale, count_release, &releases)));
  run_recipe(
      self, "local x = etude.ones({ 1 }):requires_grad(); etude.scope(host.scale, x, 3):backward() "
            "print(host.scale(2, 0.25), x.grad:item()) return line()");
  assert_string_equal(self->log, "I:0.5\t3.0\n");
  assert_fails(self->ctx, try_recipe(self, "host.scale()"), ETUDE_ERR_DATA,
               "recipe:1: the host's scale failed");
  assert_fails(self->ctx, try_recipe(self, "host.scale({}, 1)"), ETUDE_ERR_SCRIPT,
               "an argument is a table");
  assert_fails(self->ctx,
               etude_register_function(self->ctx, "none",
                                       SIZED(etude_function, NULL, count_release, &releases)),
               ETUDE_ERR_ARGUMENT, "needs `call`");
  assert_int_equal(releases, 1);
  close_context(self);
  assert_int_equal(releases, 2);
}

/* By the host's own arithmetic. */
static etude_status product(etude_context *ctx, etude_tensor *const *inputs, etude_tensor **output,
                            void *user) {
  (void)user;
  double factors[2];
  for (int i = 0; i < 2; i++) {
    const etude_status status = etude_tensor_item(ctx, inputs[i], &factors[i]);
    if (status) return status;
  }
  return etude_tensor_full(ctx, factors[0] * factors[1], ETUDE_FLOAT32, 0, NULL, output);
}

/* d(ab)/da is ab / a. The second input gets none. */
static etude_status product_gradient(etude_context *ctx, etude_tensor *const *inputs,
                                     etude_tensor *output, etude_tensor *output_gradient,
                                     etude_tensor **gradients, void *user) {
  (void)user;
  etude_tensor *slope = NULL;
  etude_status status = etude_tensor_div(ctx, output, inputs[0], &slope);
  if (!status) status = etude_tensor_mul(ctx, slope, output_gradient, &gradients[0]);
  etude_tensor_release(ctx, slope);
  return status;
}

static void operators_bring_their_own_gradient(void **state) {
  host *self = *state;
  assert_ok(self->ctx,
            etude_register_operator(self->ctx, "product",
                                    SIZED(etude_operator, 2, product, product_gradient)));
  run_recipe(self,
             "local a, b = etude.tensor(2.0):requires_grad(), etude.tensor(3.0):requires_grad() "
             "local y = host.product(a, b) * 10; y:backward(); print(y:item(), a.grad:item(), "
             "b.grad) return line()");
  assert_string_equal(self->log, "I:60.0\t30.0\tnil\n");
  assert_fails(self->ctx, try_recipe(self, "host.product(etude.ones({ 1 }))"), ETUDE_ERR_SCRIPT,
               "takes 2 tensors, but got 1");
}

/* Scales the targets, and counts its batches in its own state. */
static etude_status scale_targets(etude_state *run, etude_event event, void *user) {
  (void)event, (void)user;
  etude_context *ctx = etude_state_context(run);
  double factor = 0;
  etude_value seen;
  etude_value target;
  etude_tensor *scaled = NULL;
  etude_status status = etude_state_get_number(run, "self.options.factor", &factor);
  if (!status) status = etude_state_get(run, "self.seen", &seen);
  if (!status) status = etude_state_set(run, "self.seen", etude_integer_value(seen.integer + 1));
  if (!status) status = etude_state_get(run, "batch.target", &target);
  if (!status) status = etude_tensor_scale(ctx, target.tensor, factor, 0, &scaled);
  if (!status) status = etude_state_set(run, "batch.target", etude_tensor_value(scaled));
  etude_tensor_release(ctx, scaled);
  return status;
}

static void algorithms_have_options_a_phase_and_saved_state(void **state) {
  host *self = *state;
  static const char RECIPE[] = "return line({ algorithms = { host.Scale({ factor = 3 }) } })";
  const etude_algorithm_option option = {"factor", etude_number_value(1)};
  const etude_event event = ETUDE_EVENT_AFTER_DATALOADER;
  const scratch_path saved = path_in(self->folder, "saved");
  assert_ok(self->ctx, etude_register_algorithm(
                           self->ctx, "Scale",
                           SIZED(etude_algorithm, scale_targets, &event, 1, &option, 1, "target")));
  assert_ok(self->ctx, etude_trainer_fit(run_recipe(self, RECIPE)));
  assert_near(number_at(self, WEIGHT), 3 * weight_after(10), 1e-5);
  assert_ok(self->ctx, etude_trainer_save(self->trainer, saved.text));
  assert_ok(self->ctx, etude_trainer_load(run_recipe(self, RECIPE), saved.text));
  assert_true(number_at(self, "algorithms.1.seen") == 10);

  run_recipe(self, "print(host.Scale().phase, host.Scale().options.factor) return line()");
  assert_string_equal(self->log, "I:target\t1.0\n");
  assert_fails(self->ctx, try_recipe(self, "host.Scale({ facter = 1 })"), ETUDE_ERR_SCRIPT,
               "did you mean 'factor'");
}

typedef struct points {
  pthread_t owner;
  atomic_bool was_read_elsewhere;
  int64_t broken;
  int releases;
} points;

static etude_status read_point(int64_t sample, void *const *fields, void *user) {
  points *self = user;
  if (!pthread_equal(pthread_self(), self->owner)) self->was_read_elsewhere = true;
  if (sample == self->broken) return etude_set_error(NULL, ETUDE_ERR_IO, "the disk is gone");
  *(float *)fields[0] = (float)(sample % 4 + 1);
  *(float *)fields[1] = 2 * *(float *)fields[0];
  return ETUDE_OK;
}

static void release_points(void *user) {
  ((points *)user)->releases++;
}

static void a_data_set_is_read_on_other_threads_only_if_it_may_be(void **state) {
  host *self = *state;
  static const char RECIPE[] = "return line({ train_dataloader = data.Loader(host.points, { "
                               "batch_size = 4, num_workers = 2 }) })";
  const etude_field_type fields[] = {{"input", ETUDE_FLOAT32, 1, {1}},
                                     {"target", ETUDE_FLOAT32, 1, {1}}};
  for (int threads = 1; threads <= 2; threads++) {
    for (int is_safe = 0; is_safe <= 1; is_safe++) {
      points source = {.owner = pthread_self(), .broken = -1};
      etude_context *ctx = reopen(self, (etude_options){.threads = threads});
      assert_ok(ctx, etude_register_dataset(ctx, "points",
                                            SIZED(etude_dataset, 8, fields, 2, read_point, is_safe,
                                                  release_points, &source)));
      assert_ok(ctx, etude_trainer_fit(run_recipe(self, RECIPE)));
      assert_near(number_at(self, WEIGHT), weight_after(10), 1e-6);
      assert_int_equal(source.was_read_elsewhere, is_safe && threads > 1);

      source.broken = 2;
      assert_fails(ctx, etude_trainer_fit(run_recipe(self, RECIPE)), ETUDE_ERR_IO,
                   "sample 2: the disk is gone");
      close_context(self);
      assert_int_equal(source.releases, 1);
    }
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      host_test(values_arrive_by_name),
      host_test(lent_data_is_read_as_it_is_at_each_step),
      host_test(row_36_a_release_hook_runs_once),
      host_test(functions_take_and_give_values_and_gradients),
      host_test(operators_bring_their_own_gradient),
      host_test(algorithms_have_options_a_phase_and_saved_state),
      host_test(a_data_set_is_read_on_other_threads_only_if_it_may_be),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}

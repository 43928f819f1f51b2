/* The loop with a workload and listeners in C, on a back end that defers all its work. */
#include "ops/ops.h"
#include "support/cmocka.h"
#include "support/deferred_backend.h"
#include "tensor/transfer.h"
#include "train/loop.h"

#include <string.h>

enum { BATCHES_PER_EPOCH = 3, ROWS = 4 };

/* The loss is w^2 / 2, so each step of SGD at 0.5 halves w. */
typedef struct fixture {
  etude_context *ctx;
  etude_loop *trainer;
  etude_optimizer *optimizer;
  etude_tensor *w;
  int64_t position;
  int counts[ETUDE_EVENT_COUNT];
} fixture;

static etude_status set_scaled_loss(etude_state *state, etude_tensor *a, etude_tensor *b,
                                    double factor) {
  etude_context *ctx = state->ctx;
  const etude_frame frame = etude_frame_open(ctx);
  etude_tensor *loss = etude_mul(ctx, b ? etude_mul(ctx, a, b) : a, etude_real(ctx, factor));
  if (!etude_failed(ctx)) etude_abandon(ctx, etude_state_set_loss(state, loss, false));
  return etude_frame_close(ctx, frame);
}

static etude_status act(etude_state *state, etude_action action, int64_t index,
                        etude_answer *answer, void *user) {
  fixture *run = user;
  if (action == ETUDE_ACTION_BEGIN_PASS) run->position = state->timestamp.batch_in_epoch;
  if (action == ETUDE_ACTION_FETCH && run->position++ < BATCHES_PER_EPOCH)
    *answer = (etude_answer){true, ROWS, 0, 0};
  if (action == ETUDE_ACTION_SPLIT) *answer = (etude_answer){true, 2, ROWS, 0};
  if (action == ETUDE_ACTION_SELECT && index != ETUDE_WHOLE_BATCH)
    *answer = (etude_answer){true, index * ROWS / 2, ROWS / 2, 0};
  return action == ETUDE_ACTION_LOSS ? set_scaled_loss(state, run->w, run->w, 0.5) : ETUDE_OK;
}

static int set_up(void **state) {
  fixture *run = test_calloc(1, sizeof *run);
  etude_error error;
  const etude_settings settings = {.open = etude_deferred_open};
  assert_int_equal(etude_context_open(&etude_system_allocator, &settings, &error, &run->ctx), 0);
  etude_context *ctx = run->ctx;

  const etude_frame frame = etude_frame_open(ctx);
  etude_tensor *w = etude_full(ctx, etude_row_major(ETUDE_FLOAT32, 0, NULL), etude_real(ctx, 64));
  assert_int_equal(etude_frame_return(ctx, frame, w, &run->w), 0);
  assert_int_equal(etude_set_requires_grad(ctx, run->w, true), 0);

  assert_int_equal(etude_optimizer_open(ctx, etude_find_update_rule("SGD"), 1, &run->optimizer), 0);
  run->optimizer->groups[0].lr = 0.5;
  const etude_named_parameter parameter = {.name = "w", .tensor = run->w};
  assert_int_equal(etude_optimizer_bind(ctx, run->optimizer, &parameter, 1), 0);

  assert_int_equal(etude_loop_open(ctx, (etude_workload){act, run}, &run->trainer), 0);
  assert_int_equal(etude_loop_add_optimizer(run->trainer, run->optimizer), 0);
  run->trainer->state.batches_per_epoch = BATCHES_PER_EPOCH;
  assert_int_equal(
      etude_state_set_max_duration(&run->trainer->state, (etude_time){2, ETUDE_EPOCHS}), 0);
  *state = run;
  return 0;
}

static int tear_down(void **state) {
  fixture *run = *state;
  etude_loop_close(run->trainer);
  etude_optimizer_close(run->ctx, run->optimizer);
  etude_tensor_release(run->ctx, run->w);
  assert_int_equal(etude_wait(run->ctx), 0);
  assert_null(run->ctx->newest_storage);
  etude_context_close(run->ctx);
  test_free(run);
  return 0;
}

static void listen_to(fixture *run, etude_event event, etude_handler *handler) {
  etude_listener listener = {.name = "test", .role = ETUDE_CALLBACK, .user = run};
  listener.handlers[event] = handler;
  assert_int_equal(etude_listeners_add(&run->trainer->listeners, &run->trainer->state, &listener),
                   0);
}

static double weight(fixture *run) {
  double value = 0;
  assert_int_equal(etude_read_real(run->ctx, run->w, &value), 0);
  return value;
}

static etude_status count(etude_state *state, etude_event event, void *user) {
  (void)state;
  ((fixture *)user)->counts[event]++;
  return ETUDE_OK;
}

static void each_step_trains_one_batch_and_ends_what_it_completes(void **state) {
  fixture *run = *state;
  listen_to(run, ETUDE_EVENT_EPOCH_END, count);
  listen_to(run, ETUDE_EVENT_FIT_END, count);
  for (int step = 1; step <= 6; step++) {
    assert_int_equal(etude_loop_step(run->trainer), 0);
    assert_true(weight(run) == 64 >> step);
    assert_int_equal(run->trainer->state.timestamp.sample, step * ROWS);
    assert_int_equal(run->counts[ETUDE_EVENT_EPOCH_END], step / BATCHES_PER_EPOCH);
    assert_int_equal(run->trainer->fitting, step < 6);
  }
  assert_int_equal(run->counts[ETUDE_EVENT_FIT_END], 1);
}

static etude_status halve_the_loss(etude_state *state, etude_event event, void *user) {
  (void)event, (void)user;
  ETUDE_TRY(etude_state_check_write(state, ETUDE_STATE_LOSS));
  return set_scaled_loss(state, state->loss, NULL, 0.5);
}

static etude_status stop(etude_state *state, etude_event event, void *user) {
  (void)event, (void)user;
  etude_state_stop_here(state);
  return ETUDE_OK;
}

static void a_listener_changes_the_loss_and_the_duration(void **state) {
  fixture *run = *state;
  listen_to(run, ETUDE_EVENT_AFTER_LOSS, halve_the_loss);
  listen_to(run, ETUDE_EVENT_BATCH_END, stop);
  assert_int_equal(etude_loop_fit(run->trainer), 0);
  assert_true(weight(run) == 48);
}

static void a_listener_that_fails_ends_the_fit(void **state) {
  fixture *run = *state;
  listen_to(run, ETUDE_EVENT_BATCH_END, halve_the_loss);
  assert_int_equal(etude_loop_fit(run->trainer), ETUDE_ERR_ARGUMENT);
  assert_non_null(strstr(run->ctx->error.message, "state.loss has no effect at batch_end"));
  assert_false(run->trainer->fitting);
  assert_int_equal(run->trainer->state.timestamp.batch, 1);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test_setup_teardown(each_step_trains_one_batch_and_ends_what_it_completes, set_up,
                                      tear_down),
      cmocka_unit_test_setup_teardown(a_listener_changes_the_loss_and_the_duration, set_up,
                                      tear_down),
      cmocka_unit_test_setup_teardown(a_listener_that_fails_ends_the_fit, set_up, tear_down),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}

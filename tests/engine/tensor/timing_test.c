/* Timing launches on a device that runs nothing until it is made to. */
#include "base/clock.h"
#include "ops/ops.h"
#include "support/cmocka.h"
#include "support/deferred_backend.h"

#include <string.h>

static int open_timed(void **state) {
  etude_error error;
  etude_context *ctx = NULL;
  const etude_settings settings = {.open = etude_deferred_open};
  assert_false(etude_context_open(&etude_system_allocator, &settings, &error, &ctx));
  ctx->timing.clock = etude_seconds_now;
  *state = ctx;
  return 0;
}

static int close_context(void **state) {
  etude_context_close(*state);
  return 0;
}

/* Queues a loss over two classes, in which each label is `label`. */
static void launch_loss(etude_context *ctx, int64_t label) {
  const etude_frame frame = etude_frame_open(ctx);
  const etude_layout scores = etude_row_major(ETUDE_FLOAT32, 2, (int64_t[]){3, 2});
  const etude_layout labels = etude_row_major(ETUDE_INT64, 1, (int64_t[]){3});
  etude_cross_entropy(ctx, etude_full(ctx, scores, etude_real(ctx, 0)),
                      etude_full(ctx, labels, etude_real(ctx, (double)label)), NULL, -100,
                      ETUDE_LOSS_MEAN);
  assert_int_equal(etude_frame_close(ctx, frame), ETUDE_OK);
  assert_int_equal(etude_flush(ctx), ETUDE_OK);
}

static void each_launch_is_kept_while_timing_is_on(void **state) {
  etude_context *ctx = *state;
  launch_loss(ctx, 1);
  const uint64_t launches = ctx->tape.launches;
  assert_true(launches > 0);
  assert_int_equal(ctx->timing.names.count, ctx->tape.tasks_run);
  assert_string_equal(ctx->timing.names.items[ctx->timing.names.count - 1], "cross_entropy");

  ctx->timing.clock = NULL;
  launch_loss(ctx, 1);
  assert_int_equal(ctx->timing.launches.count, launches);
  assert_int_equal(etude_wait(ctx), ETUDE_OK);
}

static void a_fault_stays_on_the_device(void **state) {
  etude_context *ctx = *state;
  launch_loss(ctx, 5);
  assert_int_equal(etude_wait(ctx), ETUDE_ERR_DATA);
  assert_non_null(strstr(ctx->error.message, "label 5 is out of range"));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test_setup_teardown(each_launch_is_kept_while_timing_is_on, open_timed,
                                      close_context),
      cmocka_unit_test_setup_teardown(a_fault_stays_on_the_device, open_timed, close_context),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}

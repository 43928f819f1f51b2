/* What the tape does with random keys and with the arena. */
#include "ops/ops.h"
#include "support/cmocka.h"
#include "support/deferred_backend.h"
#include "tensor/transfer.h"

enum { ROWS = 6, COLUMNS = 5, SIDE = 32, MATRIX_BYTES = SIDE * SIDE * (int)sizeof(float) };

static int open_context(void **state, etude_settings settings) {
  etude_error error;
  etude_context *ctx = NULL;
  const etude_status status = etude_context_open(&etude_system_allocator, &settings, &error, &ctx);
  *state = ctx;
  return (int)status;
}

static int open_deferred(void **state) {
  return open_context(state, (etude_settings){.open = etude_deferred_open});
}

/* It fuses nothing, so each value has a place in the arena. */
static int open_reference(void **state) {
  return open_context(state, (etude_settings){.device = "reference"});
}

static int close_context(void **state) {
  etude_context_close(*state);
  return 0;
}

static void draw_rows(etude_context *ctx, int64_t first_row, int64_t rows, float *values) {
  const etude_layout layout = etude_row_major(ETUDE_FLOAT32, 2, (int64_t[]){rows, COLUMNS});
  const etude_random_place outer = etude_random_enter(ctx, 42, first_row);
  const etude_frame frame = etude_frame_open(ctx);
  etude_tensor *noise =
      etude_draw(ctx, layout, ETUDE_RANDOM_NORMAL, (etude_scalar){0}, (etude_scalar){1});
  etude_to_host(ctx, etude_dropout(ctx, noise, 0.5, 7), values);
  assert_int_equal(etude_frame_close(ctx, frame), ETUDE_OK);
  etude_random_leave(ctx, outer);
}

static void parts_of_a_batch_draw_what_the_whole_would(void **state) {
  float whole[ROWS][COLUMNS];
  float parts[ROWS][COLUMNS];
  draw_rows(*state, 0, ROWS, whole[0]);
  draw_rows(*state, 2, ROWS - 2, parts[2]);
  draw_rows(*state, 0, 2, parts[0]);
  assert_memory_equal(parts, whole, sizeof whole);
  assert_memory_not_equal(whole[0], whole[2], 2 * sizeof whole[0]);
}

/* Adds 1 to a matrix of zeros, again and again, and then the first `held_over` of those values. */
static double run_chain(etude_context *ctx, int held_over) {
  enum { LENGTH = 100 };
  const etude_layout layout = etude_row_major(ETUDE_FLOAT32, 2, (int64_t[]){SIDE, SIDE});
  const etude_frame frame = etude_frame_open(ctx);
  etude_tensor *values[LENGTH + 1] = {etude_zeros_like(ctx, &layout)};
  for (int i = 1; i <= LENGTH; i++) values[i] = etude_add(ctx, values[i - 1], etude_real(ctx, 1));
  etude_tensor *total = values[LENGTH];
  for (int i = 1; i <= held_over; i++) total = etude_add(ctx, total, values[i]);

  etude_tensor *mean = etude_reduce(ctx, ETUDE_REDUCE_MEAN, total, ETUDE_ALL_AXES, false);
  assert_int_equal(etude_frame_return(ctx, frame, mean, &mean), ETUDE_OK);
  double value = 0;
  assert_int_equal(etude_read_real(ctx, mean, &value), ETUDE_OK);
  etude_tensor_release(ctx, mean);
  return value;
}

static void the_arena_holds_only_what_is_alive_at_once(void **state) {
  etude_context *ctx = *state;
  assert_true(run_chain(ctx, 0) == 100);
  assert_int_equal(ctx->pool.arena_bytes, 2 * MATRIX_BYTES);
  assert_true(run_chain(ctx, 4) == 100 + 1 + 2 + 3 + 4);
  assert_int_equal(ctx->pool.arena_bytes, 6 * MATRIX_BYTES);

  const uint64_t allocations = ctx->pool.device_allocations;
  assert_true(run_chain(ctx, 1) == 101);
  assert_int_equal(ctx->pool.device_allocations, allocations);
  assert_int_equal(ctx->pool.live_bytes, 0);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test_setup_teardown(parts_of_a_batch_draw_what_the_whole_would, open_deferred,
                                      close_context),
      cmocka_unit_test_setup_teardown(the_arena_holds_only_what_is_alive_at_once, open_reference,
                                      close_context),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}

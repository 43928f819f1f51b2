/* The test double must both compute rightly and notice each breach that it claims to. */
#include "support/deferred_backend.h"

#include "counting_allocator.h"
#include "support/cmocka.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { BLOCK_BYTES = 4096, X = 0, T = 1, Y = 2 };

/** Two tasks, t = x + 1 and y = t * t, on four floats each, with t transient. */
typedef struct bench {
  counts seen;
  etude_allocator allocator;
  etude_error error;
  etude_backend *backend;
  const etude_backend_functions *call;
  char *block, *x, *y, *workspace;
  etude_task tasks[2];
  etude_arguments arguments[2];
} bench;

static int set_up(void **state) {
  bench *on = calloc(1, sizeof *on);
  *state = on;
  if (!on) return -1;
  on->allocator = counting_allocator(&on->seen);
  const etude_backend_options options = {.allocator = &on->allocator, .error = &on->error};
  if (etude_deferred_open(&options, &on->backend)) return -1;
  on->call = on->backend->functions;
  on->block = on->call->allocate(on->backend, BLOCK_BYTES);
  on->x = on->block;
  on->workspace = on->block + 1024;
  on->y = on->block + BLOCK_BYTES - 4 * sizeof(float);

  const etude_layout four = etude_row_major(ETUDE_FLOAT32, 1, (int64_t[]){4});
  const etude_operand x = {four, X, false};
  const etude_operand t = {four, T, true};
  const etude_operand y = {four, Y, false};
  const etude_operand one = {{.dtype = ETUDE_FLOAT64}, ETUDE_IMMEDIATE, false};
  on->tasks[0] = (etude_task){ETUDE_KERNEL_MAP, {.variant = ETUDE_MAP_ADD}, 2, 1, {x, one}, {t}};
  on->tasks[1] = (etude_task){ETUDE_KERNEL_MAP, {.variant = ETUDE_MAP_MUL}, 2, 1, {t, t}, {y}};
  on->arguments[0] = (etude_arguments){.in = {on->x}, .scalars[1].real = 1};
  on->arguments[1] = (etude_arguments){.out = {on->y}};
  return 0;
}

static int tear_down(void **state) {
  bench *on = *state;
  if (on->block) on->call->release(on->backend, on->block, BLOCK_BYTES);
  on->call->close(on->backend);
  const int leaks = on->seen.live;
  free(on);
  return leaks;
}

static etude_status run(bench *on, int count) {
  etude_prepared *prepared = NULL;
  size_t workspace_bytes = 0;
  ETUDE_TRY(on->call->prepare(on->backend, on->tasks, count, &prepared, &workspace_bytes));
  const etude_status status = on->call->launch(on->backend, prepared, on->arguments, on->workspace);
  on->call->discard(on->backend, prepared);
  return status;
}

static void expect_breach(const bench *on, etude_status status, const char *words) {
  assert_int_equal(status, ETUDE_ERR_DEVICE);
  if (!strstr(on->error.message, words)) fail_msg("the message is: %s", on->error.message);
}

static void runs_a_group_late_from_its_own_copies(void **state) {
  bench *on = *state;
  float values[] = {1, 2, 3, 4};
  assert_int_equal(on->call->fuse(on->backend, on->tasks, 2), 2);
  assert_int_equal(on->call->upload(on->backend, on->x, values, sizeof values), ETUDE_OK);
  assert_int_equal(run(on, 2), ETUDE_OK);
  memset(values, 0, sizeof values);
  memset(on->tasks, 0, sizeof on->tasks);
  memset(on->arguments, 0, sizeof on->arguments);

  const float expected[] = {4, 9, 16, 25};
  assert_int_equal(on->call->download(on->backend, values, on->y, sizeof values), ETUDE_OK);
  assert_memory_equal(values, expected, sizeof expected);
}

static void keeps_the_first_fault_until_it_is_taken(void **state) {
  bench *on = *state;
  on->tasks[0] = (etude_task){ETUDE_KERNEL_CHECK_FINITE, .inputs = 1, .in = {on->tasks[0].in[0]}};
  for (on->arguments[0].site = 7; on->arguments[0].site < 9; on->arguments[0].site++)
    assert_int_equal(run(on, 1), ETUDE_OK);
  const int live_before = on->seen.live;
  on->call->release(on->backend, on->block, BLOCK_BYTES);
  on->block = NULL;
  assert_int_equal(on->seen.live, live_before);

  etude_fault fault;
  assert_int_equal(on->call->wait(on->backend, &fault), ETUDE_OK);
  assert_int_equal(fault.kind, ETUDE_FAULT_NOT_FINITE); /* fresh memory holds NaNs */
  assert_int_equal(fault.site, 7);
  assert_int_equal(on->call->wait(on->backend, &fault), ETUDE_OK);
  assert_int_equal(fault.kind, ETUDE_FAULT_NONE);
}

static void spoils_the_workspace(void **state) {
  bench *on = *state;
  float value = 1;
  assert_int_equal(on->call->upload(on->backend, on->workspace, &value, sizeof value), ETUDE_OK);
  assert_int_equal(run(on, 2), ETUDE_OK);
  assert_int_equal(on->call->download(on->backend, &value, on->workspace, sizeof value), ETUDE_OK);
  assert_true(isnan(value));
}

static void hides_its_memory_from_the_host(void **state) {
  const bench *on = *state;
  int ends[2];
  assert_int_equal(pipe(ends), 0);
  assert_int_equal(write(ends[1], on->block, 1), -1);
  assert_int_equal(errno, EFAULT);
  close(ends[0]);
  close(ends[1]);
}

static void notices_an_operand_that_leaves_its_block(void **state) {
  bench *on = *state;
  on->arguments[1].out[0] = on->y + sizeof(float);
  expect_breach(on, run(on, 2), "output 0 of kernel 0, float32[4], leaves the live blocks");
}

static void notices_an_operand_in_the_workspace(void **state) {
  bench *on = *state;
  on->arguments[0].in[0] = on->workspace - sizeof(float);
  expect_breach(on, run(on, 2), "overlaps the workspace");
}

static void notices_use_after_release(void **state) {
  bench *on = *state;
  on->call->release(on->backend, on->block, BLOCK_BYTES);
  on->block = NULL;
  expect_breach(on, on->call->upload(on->backend, on->x, "", 1), "leaves the live blocks");
}

static void notices_a_release_of_the_wrong_size(void **state) {
  bench *on = *state;
  etude_fault fault;
  on->call->release(on->backend, on->call->allocate(on->backend, 10), 20);
  expect_breach(on, on->call->wait(on->backend, &fault), "10 bytes was released as one of 20");
}

static void notices_a_transient_in_a_group_of_one(void **state) {
  expect_breach(*state, run(*state, 1), "a group of one has a transient operand");
}

static void notices_a_transient_that_nothing_wrote(void **state) {
  bench *on = *state;
  on->tasks[1].in[1].buffer = 9;
  expect_breach(on, run(on, 2), "reads transient buffer 9 before it is written");
}

static void notices_a_partial_read_within_a_group(void **state) {
  bench *on = *state;
  on->tasks[1].in[1].layout.strides[0] = 0;
  expect_breach(on, run(on, 2), "reads 4 bytes of buffer 1, where task 0 wrote 16");
}

static void notices_an_update_in_place_within_a_group(void **state) {
  bench *on = *state;
  on->tasks[1].out[0].buffer = X;
  expect_breach(on, run(on, 2), "updates buffer 0 in place");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test_setup_teardown(runs_a_group_late_from_its_own_copies, set_up, tear_down),
      cmocka_unit_test_setup_teardown(keeps_the_first_fault_until_it_is_taken, set_up, tear_down),
      cmocka_unit_test_setup_teardown(spoils_the_workspace, set_up, tear_down),
      cmocka_unit_test_setup_teardown(hides_its_memory_from_the_host, set_up, tear_down),
      cmocka_unit_test_setup_teardown(notices_an_operand_that_leaves_its_block, set_up, tear_down),
      cmocka_unit_test_setup_teardown(notices_an_operand_in_the_workspace, set_up, tear_down),
      cmocka_unit_test_setup_teardown(notices_use_after_release, set_up, tear_down),
      cmocka_unit_test_setup_teardown(notices_a_release_of_the_wrong_size, set_up, tear_down),
      cmocka_unit_test_setup_teardown(notices_a_transient_in_a_group_of_one, set_up, tear_down),
      cmocka_unit_test_setup_teardown(notices_a_transient_that_nothing_wrote, set_up, tear_down),
      cmocka_unit_test_setup_teardown(notices_a_partial_read_within_a_group, set_up, tear_down),
      cmocka_unit_test_setup_teardown(notices_an_update_in_place_within_a_group, set_up, tear_down),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}

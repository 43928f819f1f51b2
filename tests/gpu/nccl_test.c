/* The GPU's communicator with one rank, which is all that one card allows. It runs on the doubles
 * and on hardware. */
#include "kernels/program.h"
#include "support/cmocka.h"

#include <string.h>

#define OK(call)                                                                                   \
  do {                                                                                             \
    if (call) fail_msg("%s", error.message);                                                       \
  } while (0)

enum { COUNT = 1 << 14, BYTES = COUNT * sizeof(float), BUFFERS = 48, PIECE_CALLS = 4 };

static etude_error error;
static etude_backend *gpu;
static etude_communicator *ranks;
static char *buffers[BUFFERS];
static program *negation;
static etude_prepared *prepared;

static etude_status keep_own(void *user, void *bytes, size_t count) {
  (void)user;
  (void)bytes;
  (void)count;
  return ETUDE_OK;
}

static int open_gpu(void **state) {
  (void)state;
  const etude_backend_options options = {.allocator = &etude_system_allocator, .error = &error};
  OK(etude_gpu_open(&options, &gpu));
  for (int i = 0; i < BUFFERS; i++) buffers[i] = gpu->functions->allocate(gpu, BYTES);

  size_t workspace_bytes = 0;
  negation = new_program();
  add_map(negation, ETUDE_MAP_NEG, FLOATS(COUNT), OPERANDS(blank(negation, FLOATS(COUNT))));
  OK(gpu->functions->prepare(gpu, negation->tasks, 1, &prepared, &workspace_bytes));
  assert_int_equal(workspace_bytes, 0);
  return 0;
}

static int close_gpu(void **state) {
  (void)state;
  if (!prepared) return 0;
  gpu->functions->discard(gpu, prepared);
  for (int i = 0; i < BUFFERS; i++) gpu->functions->release(gpu, buffers[i], BYTES);
  gpu->functions->close(gpu);
  free_program(negation);
  return 0;
}

static int open_ranks(void **state) {
  (void)state;
  static const double PATIENT = 20;
  const etude_meeting alone = {.size = 1, .timeout = &PATIENT, .broadcast = keep_own};
  OK(gpu->functions->open_communicator(gpu, &alone, &ranks));
  return 0;
}

static int close_ranks(void **state) {
  (void)state;
  ranks->functions->close(ranks);
  return 0;
}

/* Element i is first + i. */
static void fill(int buffer, int first) {
  static float values[COUNT];
  for (int i = 0; i < COUNT; i++) values[i] = (float)(first + i);
  OK(gpu->functions->upload(gpu, buffers[buffer], values, BYTES));
}

static void expect(int buffer, int sign, int first) {
  static float values[COUNT];
  OK(gpu->functions->download(gpu, values, buffers[buffer], BYTES));
  for (int i = 0; i < COUNT; i++)
    if (values[i] != (float)(sign * (first + i))) fail_msg("element %d is %g", i, values[i]);
}

static void negate(int to, int from) {
  const etude_arguments arguments = {.in = {buffers[from]}, .out = {buffers[to]}};
  OK(gpu->functions->launch(gpu, prepared, &arguments, NULL));
}

static void start_gather(int to, int from) {
  const etude_collective gather = {ETUDE_ALL_GATHER, .dtype = ETUDE_FLOAT32, .count = COUNT,
                                   .in = buffers[from], .out = buffers[to]};
  OK(ranks->functions->start(ranks, &gather));
}

static void poll_to_the_end(void) {
  for (size_t unfinished = 1; unfinished;) OK(ranks->functions->poll(ranks, &unfinished));
}

/* One rank's result is what it gave, and the bytes after that stay as they were. */
static void check(etude_collective_kind kind, etude_reduction reduction, etude_dtype dtype) {
  enum { ELEMENTS = 37, WATCHED = 512, FILLER = 0x55 };
  const bool is_in_place = kind == ETUDE_ALL_REDUCE || kind == ETUDE_BROADCAST;
  _Alignas(double) char given[WATCHED] = {0};
  char expected[WATCHED];
  char actual[WATCHED];
  for (int i = 0; i < ELEMENTS; i++) etude_store_integer(dtype, given, i, i + 1);
  memset(actual, FILLER, WATCHED);
  memset(expected, FILLER, WATCHED);
  memcpy(expected, given, ELEMENTS * etude_dtype_bytes(dtype));
  OK(gpu->functions->upload(gpu, buffers[0], given, WATCHED));
  OK(gpu->functions->upload(gpu, buffers[1], is_in_place ? expected : actual, WATCHED));

  const etude_collective collective = {
      kind, reduction, 0, dtype, ELEMENTS, is_in_place ? NULL : buffers[0], buffers[1]};
  const uint64_t progress = ranks->progress;
  OK(ranks->functions->start(ranks, &collective));
  poll_to_the_end();
  assert_true(ranks->progress > progress);
  OK(gpu->functions->download(gpu, actual, buffers[1], WATCHED));
  assert_memory_equal(actual, expected, WATCHED);
}

static void each_kind_takes_its_types(void **state) {
  (void)state;
  static const etude_dtype REDUCED[] = {ETUDE_UINT8, ETUDE_INT64, ETUDE_FLOAT32, ETUDE_FLOAT64,
                                        ETUDE_BFLOAT16};
  static const etude_reduction REDUCTIONS[] = {ETUDE_REDUCE_SUM, ETUDE_REDUCE_MAX,
                                               ETUDE_REDUCE_MIN};
  for (etude_dtype dtype = 0; dtype < ETUDE_DTYPE_COUNT; dtype++) {
    check(ETUDE_BROADCAST, 0, dtype);
    check(ETUDE_ALL_GATHER, 0, dtype);
  }
  for (size_t i = 0; i < ETUDE_COUNT_OF(REDUCED); i++) {
    for (size_t j = 0; j < ETUDE_COUNT_OF(REDUCTIONS); j++) {
      check(ETUDE_ALL_REDUCE, REDUCTIONS[j], REDUCED[i]);
      check(ETUDE_REDUCE_SCATTER, REDUCTIONS[j], REDUCED[i]);
    }
  }
}

static void a_start_keeps_earlier_work_in_order(void **state) {
  (void)state;
  fill(0, 10);
  start_gather(1, 0);
  negate(2, 0);
  start_gather(3, 2);
  poll_to_the_end();
  expect(1, 1, 10);
  expect(3, -1, 10);
}

static void a_join_keeps_later_work_in_order(void **state) {
  (void)state;
  fill(0, 20);
  fill(1, 30);
  start_gather(2, 0);
  start_gather(3, 1);
  OK(ranks->functions->join(ranks, 1));
  negate(4, 2);
  expect(4, -1, 20);

  /* The host has just waited, so an upload would otherwise go straight to its place. */
  OK(ranks->functions->join(ranks, 0));
  fill(1, 40);
  expect(3, 1, 30);
  poll_to_the_end();
}

/* There are more pieces than one place has recordings, and they differ only in their addresses. */
static void pieces_between_collectives_are_replayed(void **state) {
  (void)state;
  enum { PIECES = BUFFERS - 3, ODD = BUFFERS - 2, EVEN = BUFFERS - 1, STEPS = 3 };
  etude_traffic before = {0};
  for (int step = 0; step < STEPS; step++) {
    fill(0, step);
    before = gpu->traffic;
    for (int piece = 0; piece < PIECES; piece++) {
      negate(ODD, piece);
      negate(EVEN, ODD);
      negate(ODD, EVEN);
      negate(EVEN, ODD);
      start_gather(piece + 1, EVEN);
      OK(ranks->functions->join(ranks, 0));
    }
    OK(gpu->functions->submit(gpu));
    poll_to_the_end();
    expect(PIECES, 1, step);
  }
  assert_int_equal(gpu->traffic.calls - before.calls, PIECES * PIECE_CALLS);
  assert_int_equal(gpu->traffic.submissions - before.submissions, PIECES);
  assert_int_equal(gpu->traffic.calls_updated, before.calls_updated);
}

static void an_abort_frees_the_memory_and_the_compute_stream(void **state) {
  (void)state;
  fill(0, 50);
  start_gather(1, 0);
  OK(ranks->functions->join(ranks, 0));
  start_gather(2, 0);
  ranks->functions->abort(ranks);
  ranks->functions->abort(ranks);
  fill(2, 60);
  negate(1, 2);
  expect(1, -1, 60);
}

static void a_rank_that_never_joins_is_given_up(void **state) {
  (void)state;
  static const double IMPATIENT = 0.2;
  const etude_meeting lacking = {.size = 2, .timeout = &IMPATIENT, .broadcast = keep_own};
  etude_communicator *none = NULL;
  assert_int_equal(gpu->functions->open_communicator(gpu, &lacking, &none), ETUDE_ERR_DEVICE);
  assert_non_null(strstr(error.message, "within the dist_timeout of 0.2 s"));
}

#define WITH_RANKS(name) cmocka_unit_test_setup_teardown(name, open_ranks, close_ranks)

int main(int count, char **arguments) {
  const struct CMUnitTest tests[] = {
      WITH_RANKS(each_kind_takes_its_types),
      WITH_RANKS(a_start_keeps_earlier_work_in_order),
      WITH_RANKS(a_join_keeps_later_work_in_order),
      WITH_RANKS(pieces_between_collectives_are_replayed),
      WITH_RANKS(an_abort_frees_the_memory_and_the_compute_stream),
      cmocka_unit_test(a_rank_that_never_joins_is_given_up),
  };
  if (count > 1) cmocka_set_test_filter(arguments[1]);
  return cmocka_run_group_tests(tests, open_gpu, close_gpu);
}

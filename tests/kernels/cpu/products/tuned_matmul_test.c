#include "harness.h"

#include <dirent.h>
#include <stdio.h>
#include <unistd.h>

typedef enum arrangement {
  BY_ROWS,
  BY_COLUMNS,
  WIDE_ROWS,    /* a slice of a wider matrix */
  WIDE_COLUMNS, /* and its transpose */
  SCATTERED,    /* neither stride is 1 */
  ONE_ROW,      /* repeated by stride 0 */
  ARRANGEMENTS,
} arrangement;

typedef struct matmul_case {
  int64_t rows, columns, depth;
  arrangement a, b;
  bool biased;
  bool shares_b; /* along the batch */
  int batch_rank;
  int64_t batch[2];
} matmul_case;

static etude_operand matrices(const matmul_case *c, etude_dtype dtype, int64_t rows,
                              int64_t columns, arrangement how, int buffer) {
  const int64_t strides[ARRANGEMENTS][2] = {
      [BY_ROWS] = {columns, 1},         [BY_COLUMNS] = {1, rows},
      [WIDE_ROWS] = {columns + 131, 1}, [WIDE_COLUMNS] = {1, rows + 131},
      [SCATTERED] = {2 * columns, 2},   [ONE_ROW] = {0, 1},
  };
  etude_layout layout = {.dtype = dtype, .rank = c->batch_rank + 2};
  layout.shape[c->batch_rank] = rows;
  layout.shape[c->batch_rank + 1] = columns;
  layout.strides[c->batch_rank] = strides[how][0];
  layout.strides[c->batch_rank + 1] = strides[how][1];
  int64_t stride =
      how == BY_ROWS ? rows * columns : rows * strides[how][0] + columns * strides[how][1];
  for (int axis = c->batch_rank - 1; axis >= 0; axis--) {
    layout.shape[axis] = c->batch[axis];
    layout.strides[axis] = buffer == 1 && c->shares_b ? 0 : stride;
    stride *= c->batch[axis];
  }
  return (etude_operand){.layout = layout, .buffer = buffer};
}

static etude_task task_of(const matmul_case *c, etude_dtype dtype) {
  return (etude_task){
      .kernel = ETUDE_KERNEL_MATMUL,
      .inputs = 3,
      .outputs = 1,
      .in = {matrices(c, dtype, c->rows, c->depth, c->a, 0),
             matrices(c, dtype, c->depth, c->columns, c->b, 1),
             {.layout = etude_row_major(dtype, 1, &c->columns),
              .buffer = c->biased ? 2 : ETUDE_ABSENT}},
      .out = {matrices(c, dtype, c->rows, c->columns, BY_ROWS, 3)},
  };
}

static void check(void **state, matmul_case c, etude_dtype dtype) {
  char name[80];
  (void)snprintf(name, sizeof name, "depth %d, arrangements %d and %d, bias %d", (int)c.depth, c.a,
                 c.b, c.biased);
  const etude_task task = task_of(&c, dtype);
  check_against_reference(state, &task, name);
}

static matmul_case plain(int64_t rows, int64_t columns, int64_t depth, arrangement a,
                         arrangement b) {
  return (matmul_case){rows, columns, depth, a, b, .biased = b == BY_COLUMNS};
}

static matmul_case random_case(uint64_t *seed) {
  matmul_case c = {0};
  c.rows = draw(seed, 1, 40);
  c.columns = draw(seed, 1, 80);
  c.depth = draw(seed, 1, 40);
  c.a = (arrangement)draw(seed, 0, ARRANGEMENTS - 1);
  c.b = (arrangement)draw(seed, 0, ARRANGEMENTS - 1);
  c.biased = draw(seed, 0, 1);
  c.batch_rank = (int)draw(seed, 0, 2);
  c.batch[0] = draw(seed, 1, 3);
  c.batch[1] = draw(seed, 1, 2);
  c.shares_b = draw(seed, 0, 1);
  return c;
}

static void every_tile_size_is_right(void **state) {
  for (int64_t rows = 1; rows <= 13; rows++) {
    for (int64_t columns = 4; columns <= 68; columns += 4) {
      check(state, plain(rows, columns, 5, BY_ROWS, BY_ROWS), ETUDE_FLOAT32);
      check(state, plain(rows, columns - 1, 5, BY_ROWS, BY_COLUMNS), ETUDE_FLOAT32);
    }
  }
}

static void any_strides_and_batches_are_right(void **state) {
  uint64_t seed = 1;
  for (int i = 0; i < 300; i++) check(state, random_case(&seed), ETUDE_FLOAT32);
}

static void other_float_types_are_right(void **state) {
  uint64_t seed = 2;
  for (int i = 0; i < 15; i++) {
    check(state, random_case(&seed), ETUDE_BFLOAT16);
    check(state, random_case(&seed), ETUDE_FLOAT16);
    check(state, random_case(&seed), ETUDE_FLOAT64);
  }
  check(state, plain(70, 130, 300, BY_ROWS, BY_COLUMNS), ETUDE_BFLOAT16);
  check(state, plain(70, 130, 300, BY_COLUMNS, BY_ROWS), ETUDE_BFLOAT16);
  check(state, plain(3, 520, 513, BY_ROWS, BY_COLUMNS), ETUDE_FLOAT16);
}

static void empty_sizes_give_nothing_or_the_bias(void **state) {
  check(state, plain(0, 5, 3, BY_ROWS, BY_COLUMNS), ETUDE_FLOAT32);
  check(state, plain(4, 0, 3, BY_ROWS, BY_COLUMNS), ETUDE_FLOAT32);
  check(state, plain(4, 5, 0, BY_ROWS, BY_COLUMNS), ETUDE_FLOAT32);
  check(state, plain(4, 5, 0, BY_ROWS, BY_ROWS), ETUDE_BFLOAT16);
  check(state, (matmul_case){4, 5, 3, .batch_rank = 1}, ETUDE_FLOAT32);
}

static void several_blocks_and_threads_are_right(void **state) {
  for (arrangement a = BY_ROWS; a <= BY_COLUMNS; a++) {
    for (arrangement b = BY_ROWS; b <= BY_COLUMNS; b++) {
      check(state, plain(250, 70, 261, a, b), ETUDE_FLOAT32);
      check(state, plain(16, 210, 530, a, b), ETUDE_FLOAT32);
      check(state, plain(33, 144, 130, a, b), ETUDE_FLOAT32);
      check(state, plain(31, 250, 100, a, b), ETUDE_FLOAT32);
    }
  }
}

static void blocked_products_are_right(void **state) {
  uint64_t seed = 3;
  for (int i = 0; i < 24; i++) {
    matmul_case c = random_case(&seed);
    c.rows += 24;
    c.columns = draw(&seed, 48, 300);
    c.depth += 32768 / c.columns;
    c.batch_rank = i % 4 == 0;
    check(state, c, ETUDE_FLOAT32);
  }
  check(state, plain(25, 49, 5000, BY_COLUMNS, BY_ROWS),
        ETUDE_FLOAT32); /* threads share the depth */
  check(state, plain(24, 1100, 33, BY_ROWS, BY_COLUMNS), ETUDE_FLOAT32);
}

static void dot_products_are_right(void **state) {
  for (int64_t rows = 1; rows <= 8; rows += 3) {
    check(state, plain(rows, 403, 90 + rows, BY_ROWS, BY_COLUMNS), ETUDE_FLOAT32);
    check(state, plain(rows, 3, 12001, WIDE_ROWS, WIDE_COLUMNS), ETUDE_FLOAT32);
  }
}

static void deterministic_mode_hides_the_threads(void **state) {
  const matmul_case cases[] = {
      plain(64, 64, 5000, BY_COLUMNS, BY_ROWS),  plain(530, 520, 700, BY_ROWS, BY_COLUMNS),
      plain(300, 100, 200, BY_ROWS, BY_COLUMNS), plain(1, 900, 700, BY_ROWS, BY_COLUMNS),
      plain(3, 900, 700, BY_ROWS, BY_ROWS),
  };
  for (size_t i = 0; i < ETUDE_COUNT_OF(cases); i++) {
    for (etude_dtype dtype = ETUDE_BFLOAT16; dtype <= ETUDE_FLOAT32; dtype++) {
      const etude_task task = task_of(&cases[i], dtype);
      check_deterministic_bits(state, &task, "deterministic matmul");
    }
  }
}

/* With AVX-512, two sides of 512 go to oneDNN, unless it cannot take their strides. */
static void large_sizes_are_right(void **state) {
  for (arrangement how = BY_ROWS; how < ARRANGEMENTS; how++) {
    check(state, plain(5, 515, 512, BY_ROWS, how), ETUDE_FLOAT32);
    check(state, plain(515, 5, 512, how, BY_COLUMNS), ETUDE_FLOAT32);
    check(state, plain(1, 512, 512, how, BY_COLUMNS), ETUDE_FLOAT32);
    check(state, plain(512, 1, 512, BY_COLUMNS, how), ETUDE_FLOAT32);
  }
  check(state, plain(512, 512, 1, WIDE_ROWS, WIDE_COLUMNS), ETUDE_FLOAT32);
  check(state, plain(512, 512, 1, WIDE_COLUMNS, WIDE_ROWS), ETUDE_FLOAT32);
  check(state, (matmul_case){513, 520, 2, BY_COLUMNS, BY_ROWS, true, false, 1, {2}}, ETUDE_FLOAT32);
}

static void streaming_changes_no_bit(void **state) {
  const matmul_case cases[] = {
      plain(30, 128, 64, BY_ROWS, BY_COLUMNS),
      plain(48, 100, 300, BY_ROWS, BY_COLUMNS),
      plain(600, 37, 300, BY_ROWS, BY_COLUMNS),
      plain(600, 64, 50, BY_ROWS, BY_ROWS),
      {20, 33, 47, BY_ROWS, BY_COLUMNS, true, false, 2, {12, 2}},
  };
  for (size_t i = 0; i < ETUDE_COUNT_OF(cases); i++) {
    const etude_task task = task_of(&cases[i], ETUDE_FLOAT32);
    check_fused_bits(state, &task, "streamed matmul");
  }
}

static void failed_allocations_are_reported(void **state) {
  (void)state;
  const matmul_case cases[] = {plain(5, 6, 7, BY_ROWS, BY_ROWS),
                               plain(600, 600, 7, BY_ROWS, BY_ROWS)};
  for (size_t i = 0; i < ETUDE_COUNT_OF(cases); i++) {
    for (etude_dtype dtype = ETUDE_FLOAT16; dtype <= ETUDE_FLOAT32; dtype++) {
      const etude_task task = task_of(&cases[i], dtype);
      check_memory_failures(&task);
    }
  }
}

static int threads_of_process(void) {
  DIR *tasks = opendir("/proc/self/task");
  if (!tasks) return -1;
  int count = 0;
  for (const struct dirent *entry; (entry = readdir(tasks));) count += entry->d_name[0] != '.';
  closedir(tasks);
  return count;
}

static void check_and_close(void **state, matmul_case c) {
  open_backends(state);
  check(state, c, ETUDE_FLOAT32);
  close_backends(state);
}

/* Runs before any other use of oneDNN, since OpenMP's threads would last as long as the process. */
static void large_products_leave_no_threads_behind(void **state) {
  /* ThreadSanitizer starts a thread of its own along with our first. */
  check_and_close(state, plain(200, 200, 100, BY_ROWS, BY_ROWS));
  const int before = threads_of_process();
  if (before < 0) skip();
  check_and_close(state, plain(512, 512, 16, BY_ROWS, BY_ROWS));
  /* A joined thread leaves the list a moment later. */
  for (int waits = 0; waits < 1000 && threads_of_process() > before; waits++) usleep(1000);
  assert_in_range(threads_of_process(), 1, before);
}

int main(void) {
  const struct CMUnitTest alone[] = {cmocka_unit_test(large_products_leave_no_threads_behind)};
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(every_tile_size_is_right),
      cmocka_unit_test(any_strides_and_batches_are_right),
      cmocka_unit_test(other_float_types_are_right),
      cmocka_unit_test(empty_sizes_give_nothing_or_the_bias),
      cmocka_unit_test(several_blocks_and_threads_are_right),
      cmocka_unit_test(blocked_products_are_right),
      cmocka_unit_test(dot_products_are_right),
      cmocka_unit_test(deterministic_mode_hides_the_threads),
      cmocka_unit_test(large_sizes_are_right),
      cmocka_unit_test(streaming_changes_no_bit),
      cmocka_unit_test(failed_allocations_are_reported),
  };
  const int failures = cmocka_run_group_tests(alone, NULL, NULL);
  return failures + cmocka_run_group_tests(tests, open_backends, close_backends);
}

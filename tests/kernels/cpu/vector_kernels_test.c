/* The paths that the tuned kernels choose by layout and type, against the reference. */
#include "kernels/program.h"
#include "support/cmocka.h"

#include <math.h>

static const etude_attributes plain = {0};

static int inputs_of(etude_map_function function) {
  if (function == ETUDE_MAP_CLAMP || function == ETUDE_MAP_WHERE ||
      function == ETUDE_MAP_LEAKY_RELU_GRAD)
    return 3;
  const bool is_unary =
      function <= ETUDE_MAP_RELU || (function >= ETUDE_MAP_SQRT && function <= ETUDE_MAP_GELU_TANH);
  return is_unary ? 1 : 2;
}

/* Every pair of edge values meets, as a column against a row. */
static void check_function(etude_map_function function, etude_dtype dtype, double tolerance) {
  static const double edges[] = {0,    -0.0,  1,    -1,  2,         3,        0.5,
                                 -0.5, -2.75, 7.25, 200, -INFINITY, INFINITY, NAN};
  const int64_t count = ETUDE_COUNT_OF(edges);
  program *p = new_program();
  const etude_layout shape = ROW_MAJOR(dtype, count, count);
  const etude_operand row = blank(p, ROW_MAJOR(dtype, 1, count));
  for (int i = 0; i < count; i++) etude_store_real(dtype, p->initial[row.buffer], i, edges[i]);
  etude_operand in[] = {broadcast(transposed(row), &shape),
                        broadcast(row, &shape),
                        {typed(shape, ETUDE_FLOAT64), .buffer = ETUDE_IMMEDIATE}};
  if (function == ETUDE_MAP_WHERE) in[0] = uniform(p, typed(shape, ETUDE_BOOL), 0, 2);
  const bool compares = function >= ETUDE_MAP_EQ && function <= ETUDE_MAP_LE;
  add_map(p, function, typed(shape, compares ? ETUDE_BOOL : dtype), inputs_of(function), in);
  p->scalars[0][2].real = 1.5;
  check_and_free(p, tolerance);
}

static void every_function_agrees_at_the_edges(void **state) {
  (void)state;
  for (etude_map_function function = 0; function < ETUDE_MAP_COUNT; function++) {
    check_function(function, ETUDE_FLOAT32, 2e-6);
    check_function(function, ETUDE_BFLOAT16, 1e-2);
    if (function > ETUDE_MAP_LE) continue;
    check_function(function, ETUDE_INT64, 0);
    check_function(function, ETUDE_UINT8, 0);
  }
}

static void copies_convert_and_transpose_exactly(void **state) {
  (void)state;
  static const double edges[] = {NAN, -INFINITY, 1e30, 65519.9, 65520, 3e-8, 6.1e-5, 1e-300, -3e9};
  for (etude_dtype from = 0; from < ETUDE_DTYPE_COUNT; from++) {
    program *p = new_program();
    const etude_operand x = uniform(p, ROW_MAJOR(from, 2, 37, 6, 3), -300, 300);
    for (int i = 0; i < (int)ETUDE_COUNT_OF(edges); i++)
      etude_store_real(from, p->initial[x.buffer], i, edges[i]);
    for (etude_dtype to = 0; to < ETUDE_DTYPE_COUNT; to++) {
      add_map(p, ETUDE_MAP_COPY, typed(x.layout, to), OPERANDS(x));
      add_map(p, ETUDE_MAP_COPY, typed(IMAGE(2, 37, 6, 3), to), OPERANDS(x));
      const etude_operand y = uniform(p, ROW_MAJOR(to, 2, 37, 6, 6), 0, 2);
      etude_layout alternate = y.layout;
      alternate.shape[3] = 3;
      alternate.strides[3] = 2;
      add_task(p, ETUDE_KERNEL_MAP, plain, OPERANDS(x), OPERANDS(viewed(y, alternate)));
    }
    check_and_free(p, 0);
  }
}

static void reductions_agree_over_every_set_of_axes(void **state) {
  (void)state;
  const etude_layout layouts[] = {FLOATS(5, 19, 7, 41), IMAGE(3, 300, 5, 2), IMAGE(1, 3, 9, 9)};
  for (size_t i = 0; i < ETUDE_COUNT_OF(layouts); i++) {
    for (etude_reduction kind = ETUDE_REDUCE_SUM; kind <= ETUDE_REDUCE_MIN; kind++) {
      program *p = new_program();
      const etude_operand x = uniform(p, layouts[i], -1, 2);
      if (kind >= ETUDE_REDUCE_MAX) ((float *)p->initial[x.buffer])[100] = NAN;
      for (unsigned axes = 0; axes < 16; axes++) {
        int64_t shape[4];
        for (int axis = 0; axis < 4; axis++)
          shape[axis] = axes >> axis & 1 ? 1 : x.layout.shape[axis];
        add_reduce(p, kind, etude_dense_like(&x.layout, ETUDE_FLOAT32, shape), x);
        if (kind < ETUDE_REDUCE_MAX || __builtin_popcount(axes) != 1) continue;
        const etude_attributes along = {.variant = (int)kind, .axis = __builtin_ctz(axes)};
        add_task(p, ETUDE_KERNEL_ARG_REDUCE, along, OPERANDS(x),
                 OPERANDS(blank(p, etude_row_major(ETUDE_INT64, 4, shape))));
      }
      check_and_free(p, 1e-5);
    }
  }
}

static void sums_survive_length_and_a_large_mean(void **state) {
  (void)state;
  program *p = new_program();
  const etude_operand x = uniform(p, IMAGE(4, 3, 150, 150), 99999, 100001);
  add_task(p, ETUDE_KERNEL_MOMENTS, plain, OPERANDS(x),
           OPERANDS(blank(p, FLOATS(3)), blank(p, FLOATS(3))));
  add_task(p, ETUDE_KERNEL_MOMENTS, plain, OPERANDS(viewed(x, FLOATS(90, 5))),
           OPERANDS(blank(p, FLOATS(5)), blank(p, FLOATS(5))));
  add_reduce(p, ETUDE_REDUCE_SUM, FLOATS(1, 1, 1, 1), x);
  add_reduce(p, ETUDE_REDUCE_SUM, FLOATS(4, 1, 1, 1), x);
  check_and_free(p, 3e-7);
}

static void integer_sums_are_exact_and_join_their_comparison(void **state) {
  (void)state;
  program *p = new_program();
  const etude_operand x = uniform(p, ROW_MAJOR(ETUDE_INT64, 9001, 7), -1e18, 1e18);
  const etude_operand less = add_map(p, ETUDE_MAP_LT, typed(x.layout, ETUDE_BOOL),
                                     OPERANDS(x, uniform(p, x.layout, -1e18, 1e18)));
  const etude_layout total = ROW_MAJOR(ETUDE_INT64, 1, 1);
  add_reduce(p, ETUDE_REDUCE_SUM, total, add_map(p, ETUDE_MAP_COPY, x.layout, OPERANDS(less)));
  add_reduce(p, ETUDE_REDUCE_SUM, total, x);
  assert_int_equal(check_program(p, 0), 1);
  add_reduce(p, ETUDE_REDUCE_SUM, total, transposed(x));
  add_reduce(p, ETUDE_REDUCE_MAX, total, x);
  add_reduce(p, ETUDE_REDUCE_SUM, ROW_MAJOR(ETUDE_INT64, 1, 7), x);
  check_and_free(p, 0);
}

static void pooling_agrees_with_and_without_overlap(void **state) {
  (void)state;
  for (int window = 2; window <= 3; window++) {
    program *p = new_program();
    etude_attributes by = {.window = {window, window}, .stride = {2, 2}};
    by.padding[0] = by.padding[1] = window - 2;
    const etude_operand x = uniform(p, IMAGE(3, 77, 8, 6), -1, 1);
    ((float *)p->initial[x.buffer])[80] = NAN;
    const etude_operand dy = uniform(p, IMAGE(3, 77, 4, 3), -1, 1);
    const etude_operand winners = blank(p, typed(dy.layout, ETUDE_INT32));
    add_task(p, ETUDE_KERNEL_MAX_POOL, by, OPERANDS(x), OPERANDS(blank(p, dy.layout), winners));
    add_task(p, ETUDE_KERNEL_MAX_POOL, by, OPERANDS(x), OPERANDS(blank(p, dy.layout)));
    add_task(p, ETUDE_KERNEL_MAX_POOL_GRAD, by, OPERANDS(dy, winners),
             OPERANDS(blank(p, x.layout)));
    for (; by.variant <= ETUDE_AVERAGE_ADAPTIVE; by.variant++) {
      add_task(p, ETUDE_KERNEL_AVG_POOL, by, OPERANDS(x), OPERANDS(blank(p, dy.layout)));
      add_task(p, ETUDE_KERNEL_AVG_POOL_GRAD, by, OPERANDS(dy), OPERANDS(blank(p, x.layout)));
    }
    check_and_free(p, 1e-6);
  }
}

static void softmax_and_dense_targets_agree(void **state) {
  (void)state;
  for (int64_t classes = 3; classes < 4000; classes *= 11) {
    program *p = new_program();
    const etude_operand x = uniform(p, FLOATS(6, classes), -8, 8);
    const etude_operand target = uniform(p, x.layout, 0, 1.0 / (double)classes);
    const etude_operand weight = uniform(p, FLOATS(classes), 0.5, 2);
    ((float *)p->initial[x.buffer])[1] = -INFINITY;
    ((float *)p->initial[target.buffer])[1] = 0;
    for (etude_attributes kind = {0}; kind.variant <= 1; kind.variant++) {
      const etude_operand y = blank(p, x.layout);
      add_task(p, ETUDE_KERNEL_SOFTMAX, kind, OPERANDS(x), OPERANDS(y));
      add_task(p, ETUDE_KERNEL_SOFTMAX_GRAD, kind, OPERANDS(target, y),
               OPERANDS(blank(p, x.layout)));
    }
    const etude_operand out[] = {blank(p, FLOATS(6)), blank(p, FLOATS(6)), blank(p, FLOATS(6))};
    add_task(p, ETUDE_KERNEL_CROSS_ENTROPY, plain, OPERANDS(x, target, weight), 3, out);
    const etude_operand dloss = broadcast(uniform(p, FLOATS(1), 1, 2), &out[0].layout);
    add_task(p, ETUDE_KERNEL_CROSS_ENTROPY_GRAD, plain,
             OPERANDS(dloss, x, target, weight, out[1], out[2]), OPERANDS(blank(p, x.layout)));
    check_and_free(p, 5e-6);
  }
}

static void gathers_and_scatters_agree_by_line_and_by_element(void **state) {
  (void)state;
  program *p = new_program();
  const etude_operand x = uniform(p, FLOATS(300, 300), -1, 1);
  const etude_operand each = uniform(p, ROW_MAJOR(ETUDE_INT64, 300, 300), 0, 300);
  const etude_operand lines = broadcast(viewed(each, ROW_MAJOR(ETUDE_INT64, 300, 1)), &x.layout);
  const etude_operand indices[] = {each, lines, transposed(lines)};
  for (etude_attributes along = {0}; along.axis <= 1; along.axis++) {
    for (size_t i = 0; i < ETUDE_COUNT_OF(indices); i++) {
      add_task(p, ETUDE_KERNEL_GATHER, along, OPERANDS(x, indices[i]),
               OPERANDS(blank(p, x.layout)));
      add_task(p, ETUDE_KERNEL_SCATTER_ADD, along, OPERANDS(x, indices[i]),
               OPERANDS(blank(p, x.layout)));
    }
  }
  check_and_free(p, 2e-5);
}

static void random_streams_are_those_of_the_reference(void **state) {
  (void)state;
  program *p = new_program();
  const etude_operand x = uniform(p, IMAGE(3, 21, 20, 20), 1, 2);
  add_task(p, ETUDE_KERNEL_DROPOUT, plain, OPERANDS(x), OPERANDS(blank(p, x.layout)));
  for (etude_attributes kind = {0}; kind.variant <= ETUDE_RANDOM_NORMAL; kind.variant++)
    add_task(p, ETUDE_KERNEL_RANDOM, kind, NO_OPERANDS, OPERANDS(blank(p, FLOATS(20003))));
  for (int i = 0; i < p->task_count; i++) {
    p->scalars[i][0].bits = 12345;
    p->scalars[i][1].bits = UINT64_MAX - 100;
    p->scalars[i][2].real = 0.3;
    p->scalars[i][3].real = 2;
  }
  check_and_free(p, 1e-6);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(every_function_agrees_at_the_edges),
      cmocka_unit_test(copies_convert_and_transpose_exactly),
      cmocka_unit_test(reductions_agree_over_every_set_of_axes),
      cmocka_unit_test(sums_survive_length_and_a_large_mean),
      cmocka_unit_test(integer_sums_are_exact_and_join_their_comparison),
      cmocka_unit_test(pooling_agrees_with_and_without_overlap),
      cmocka_unit_test(softmax_and_dense_targets_agree),
      cmocka_unit_test(gathers_and_scatters_agree_by_line_and_by_element),
      cmocka_unit_test(random_streams_are_those_of_the_reference),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}

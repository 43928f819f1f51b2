/* Sizes on both sides of each place where a GPU's operator changes its ways, against the reference.
 * The CPU's tests of programs run on the GPU too, and cover the rest. */
#include "kernels/program.h"
#include "support/cmocka.h"

#include <math.h>

static const etude_attributes plain = {0};

typedef struct attending {
  etude_dtype dtype;
  int64_t queries, keys, width;
  bool is_causal, has_extras;
} attending;

/* [2, 2, length, width], which lies with the heads inside the positions. */
static etude_layout by_heads(const attending *sizes, int64_t length) {
  etude_layout layout = ROW_MAJOR(sizes->dtype, 2, 2, length, sizes->width);
  layout.strides[1] = sizes->width;
  layout.strides[2] = 2 * sizes->width;
  return layout;
}

static void check_attention(attending sizes, double tolerance) {
  program *p = new_program();
  const etude_attributes by = {.variant = sizes.is_causal};
  const etude_operand q = uniform(p, by_heads(&sizes, sizes.queries), -1, 1);
  const etude_operand k = uniform(p, ROW_MAJOR(sizes.dtype, 2, 2, sizes.keys, sizes.width), -1, 1);
  const etude_operand v = uniform(p, by_heads(&sizes, sizes.keys), -1, 1);
  const etude_operand y = blank(p, q.layout);
  const etude_operand totals = blank(p, FLOATS(2, 2, sizes.queries));
  etude_operand mask = absent;
  etude_operand slopes = absent;
  if (sizes.has_extras) {
    mask = uniform(p, ROW_MAJOR(ETUDE_BOOL, 2, sizes.keys), 0, 3);
    slopes = uniform(p, FLOATS(2), 0, 0.1);
  }
  add_task(p, ETUDE_KERNEL_ATTENTION, by, OPERANDS(q, k, v, mask, slopes), OPERANDS(y, totals));
  add_task(p, ETUDE_KERNEL_ATTENTION_GRAD, by,
           OPERANDS(q, k, v, mask, slopes, y, totals, uniform(p, q.layout, -1, 1)),
           OPERANDS(blank(p, q.layout), blank(p, v.layout), blank(p, v.layout)));
  for (int i = 0; i < p->task_count; i++) {
    p->scalars[i][0].real = 0.7;
    p->scalars[i][1].real = sizes.has_extras ? 0.2 : 0;
    p->scalars[i][2].bits = 99;
  }
  check_and_free(p, tolerance);
}

static void attention_spans_tiles_of_queries(void **state) {
  (void)state;
  check_attention((attending){ETUDE_FLOAT32, 261, 270, 5, true, true}, 2e-5);
  check_attention((attending){ETUDE_FLOAT32, 300, 21, 8, true, false}, 2e-5);
  check_attention((attending){ETUDE_BFLOAT16, 257, 16, 8, false, false}, 3e-2);
  check_attention((attending){ETUDE_FLOAT16, 3, 1100, 3, false, true}, 4e-3);
}

static void sorting_merges_runs_and_keeps_equals_in_order(void **state) {
  (void)state;
  static const int64_t lengths[] = {1, 64, 65, 129, 700};
  for (size_t i = 0; i < ETUDE_COUNT_OF(lengths); i++) {
    program *p = new_program();
    const etude_operand whole = uniform(p, ROW_MAJOR(ETUDE_INT32, 3, lengths[i]), -9, 9);
    const etude_operand real = uniform(p, FLOATS(3, lengths[i]), -1, 1);
    static const float edges[] = {NAN, -0.0F, 0, -INFINITY};
    for (int64_t at = 0; at < 3 * lengths[i]; at += 5)
      ((float *)p->initial[real.buffer])[at] = edges[at % 4];
    const etude_layout order = typed(real.layout, ETUDE_INT64);
    for (etude_attributes by = {0}; by.variant <= 1; by.variant++) {
      add_task(p, ETUDE_KERNEL_ARGSORT, by, OPERANDS(whole), OPERANDS(blank(p, order)));
      add_task(p, ETUDE_KERNEL_ARGSORT, by, OPERANDS(real), OPERANDS(blank(p, order)));
    }
    check_and_free(p, 0);
  }
}

static void scans_cross_threads(void **state) {
  (void)state;
  for (int64_t length = 7; length < 5000; length *= 9) {
    program *p = new_program();
    const etude_operand real = uniform(p, FLOATS(2, length), 0.99, 1.01);
    const etude_operand whole = uniform(p, typed(real.layout, ETUDE_INT64), -1e6, 1e6);
    for (etude_attributes by = {0}; by.variant <= 1; by.variant++) {
      add_task(p, ETUDE_KERNEL_SCAN, by, OPERANDS(real), OPERANDS(blank(p, real.layout)));
      add_task(p, ETUDE_KERNEL_SCAN, by, OPERANDS(whole), OPERANDS(blank(p, whole.layout)));
    }
    check_and_free(p, 1e-6);
  }
}

static void norms_cross_threads(void **state) {
  (void)state;
  program *p = new_program();
  const etude_operand x = uniform(p, FLOATS(19, 2051), -1, 3);
  const etude_operand mean = blank(p, FLOATS(19));
  const etude_operand scale = blank(p, FLOATS(19));
  add_task(p, ETUDE_KERNEL_LAYER_NORM, plain, OPERANDS(x),
           OPERANDS(blank(p, x.layout), mean, scale));
  add_task(p, ETUDE_KERNEL_LAYER_NORM_GRAD, plain,
           OPERANDS(uniform(p, x.layout, -1, 1), x, absent, mean, scale),
           OPERANDS(blank(p, x.layout), blank(p, FLOATS(2051))));
  check_and_free(p, 1e-5);
}

static void long_reductions_are_split(void **state) {
  (void)state;
  program *p = new_program();
  const etude_operand x = uniform(p, FLOATS(2, 40003), -1, 1);
  ((float *)p->initial[x.buffer])[30000] = ((float *)p->initial[x.buffer])[39000] = 2;
  for (etude_attributes by = {ETUDE_REDUCE_MAX, .axis = 1}; by.variant <= ETUDE_REDUCE_MIN;
       by.variant++) {
    add_task(p, ETUDE_KERNEL_ARG_REDUCE, by, OPERANDS(x),
             OPERANDS(blank(p, ROW_MAJOR(ETUDE_INT64, 2, 1))));
  }
  add_reduce(p, ETUDE_REDUCE_MEAN, FLOATS(2, 1), x);
  add_reduce(p, ETUDE_REDUCE_MIN, FLOATS(1, 2), viewed(x, FLOATS(40003, 2)));
  add_reduce(p, ETUDE_REDUCE_MEAN, FLOATS(1, 2), viewed(x, FLOATS(40003, 2)));
  check_and_free(p, 1e-6);
}

static etude_operand matrix(program *p, etude_dtype dtype, int64_t rows, int64_t columns,
                            bool by_columns) {
  if (by_columns) return transposed(uniform(p, ROW_MAJOR(dtype, columns, rows), -0.2, 0.2));
  return uniform(p, ROW_MAJOR(dtype, rows, columns), -0.2, 0.2);
}

static void check_products(etude_dtype dtype, const int64_t sizes[3], double tolerance) {
  program *p = new_program();
  const etude_operand bias = uniform(p, ROW_MAJOR(dtype, sizes[2]), -1, 1);
  for (int by_columns = 0; by_columns <= 1; by_columns++) {
    const etude_operand a = matrix(p, dtype, sizes[0], sizes[1], by_columns);
    const etude_operand b = matrix(p, dtype, sizes[1], sizes[2], by_columns);
    add_task(p, ETUDE_KERNEL_MATMUL, plain, OPERANDS(a, b, by_columns ? absent : bias),
             OPERANDS(blank(p, ROW_MAJOR(dtype, sizes[0], sizes[2]))));
  }
  check_and_free(p, tolerance);
}

static void products_take_either_order(void **state) {
  (void)state;
  check_products(ETUDE_FLOAT32, (int64_t[]){9, 17, 5}, 1e-6);
  check_products(ETUDE_FLOAT64, (int64_t[]){1, 4, 1}, 1e-12);
}

static void long_batches_of_products_are_split(void **state) {
  (void)state;
  program *p = new_program();
  const etude_operand a = uniform(p, FLOATS(70000, 1, 2), -1, 1);
  add_task(p, ETUDE_KERNEL_MATMUL, plain, OPERANDS(a, viewed(a, FLOATS(70000, 2, 1))),
           OPERANDS(blank(p, FLOATS(70000, 1, 1))));
  check_and_free(p, 1e-6);
}

static void large_odd_products_are_padded(void **state) {
  (void)state;
  check_products(ETUDE_BFLOAT16, (int64_t[]){259, 257, 263}, 1e-2);
}

static void check_convolution(etude_dtype dtype, etude_attributes by, double tolerance) {
  program *p = new_program();
  const etude_operand x = uniform(p, typed(IMAGE(2, 8, 9, 7), dtype), -1, 1);
  const etude_operand w = uniform(p, typed(IMAGE(16, 8 / by.groups, 3, 2), dtype), -0.3, 0.3);
  const etude_operand bias = uniform(p, ROW_MAJOR(dtype, 16), -1, 1);
  const int64_t height = (9 + 2 * by.padding[0] - 2 * by.dilation[0] - 1) / by.stride[0] + 1;
  const int64_t width = (7 + 2 * by.padding[1] - by.dilation[1] - 1) / by.stride[1] + 1;
  const etude_operand dy = uniform(p, typed(IMAGE(2, 16, height, width), dtype), -1, 1);
  add_task(p, ETUDE_KERNEL_CONV, by, OPERANDS(x, w, bias), OPERANDS(blank(p, dy.layout)));
  add_task(p, ETUDE_KERNEL_CONV_INPUT_GRAD, by, OPERANDS(dy, w), OPERANDS(blank(p, x.layout)));
  add_task(p, ETUDE_KERNEL_CONV_WEIGHT_GRAD, by, OPERANDS(dy, x),
           OPERANDS(blank(p, w.layout), blank(p, bias.layout)));
  check_and_free(p, tolerance);
}

static void convolutions_tell_height_from_width(void **state) {
  (void)state;
  etude_attributes by = {.groups = 1, .stride = {2, 1}, .padding = {0, 1}, .dilation = {1, 2}};
  check_convolution(ETUDE_FLOAT32, by, 1e-5);
  check_convolution(ETUDE_BFLOAT16, by, 2e-2);
  by.groups = 8;
  check_convolution(ETUDE_FLOAT16, by, 3e-3);
}

static void labels_and_their_faults_agree(void **state) {
  (void)state;
  enum { ROWS = 300, CLASSES = 37, IGNORED = 5 };
  for (int is_wrong = 0; is_wrong <= 1; is_wrong++) {
    program *p = new_program();
    const etude_operand labels = uniform(p, ROW_MAJOR(ETUDE_INT64, ROWS), 0, CLASSES);
    if (is_wrong) ((int64_t *)p->initial[labels.buffer])[ROWS - 1] = CLASSES;
    const etude_operand x = uniform(p, ROW_MAJOR(ETUDE_BFLOAT16, ROWS, CLASSES), -4, 4);
    const etude_operand weight = uniform(p, FLOATS(CLASSES), 0.5, 2);
    const etude_layout each = FLOATS(ROWS);
    const etude_operand out[] = {blank(p, each), blank(p, each), blank(p, each)};
    add_task(p, ETUDE_KERNEL_CROSS_ENTROPY, plain, OPERANDS(x, labels, weight), 3, out)->integer =
        IGNORED;
    add_task(p, ETUDE_KERNEL_CROSS_ENTROPY_GRAD, plain,
             OPERANDS(uniform(p, each, 0, 1), x, labels, weight, out[1], out[2]),
             OPERANDS(blank(p, x.layout)))
        ->integer = IGNORED;
    add_task(p, ETUDE_KERNEL_ONE_HOT, plain, OPERANDS(labels), OPERANDS(blank(p, x.layout)));
    etude_scalar *scalars = add_task(p, ETUDE_KERNEL_COUNT_LABELS, plain, OPERANDS(labels),
                                     OPERANDS(blank(p, etude_row_major(ETUDE_INT64, 0, NULL))));
    scalars[0].integer = CLASSES;
    scalars[1].integer = IGNORED;
    check_and_free(p, 1e-2);
  }
}

static etude_operand count_from(program *p, double steps) {
  return uniform(p, etude_row_major(ETUDE_INT64, 0, NULL), steps, steps + 1);
}

static void add_update(program *p, etude_kernel rule, etude_attributes by, etude_operand gradient) {
  const etude_layout state = typed(gradient.layout, ETUDE_FLOAT32);
  const etude_operand out[] = {uniform(p, gradient.layout, -1, 1), count_from(p, 8 * by.variant),
                               uniform(p, state, 1, 2), uniform(p, state, 0, 1),
                               uniform(p, state, 0, 1)};
  etude_scalar *scalars =
      add_task(p, rule, by, 1, &gradient, rule == ETUDE_KERNEL_SGD ? 3 : 5, out);
  static const double values[] = {0.1, 0.01, 0.99, 0.9, 0.8, 1e-6};
  for (size_t i = 0; i < ETUDE_COUNT_OF(values); i++) scalars[i].real = values[i];
}

static void updates_share_launches_and_stop_at_a_fault(void **state) {
  (void)state;
  static const int64_t sizes[] = {9001, 1, 8192, 0, 70, 8};
  for (int is_spoiled = 0; is_spoiled <= 1; is_spoiled++) {
    program *p = new_program();
    etude_operand gradients[ETUDE_COUNT_OF(sizes)];
    for (size_t i = 0; i < ETUDE_COUNT_OF(sizes); i++) {
      gradients[i] = uniform(p, FLOATS(sizes[i]), -1, 1);
      if (is_spoiled && sizes[i] > 1 && i > 0)
        ((float *)p->initial[gradients[i].buffer])[sizes[i] - 1] = INFINITY;
      add_task(p, ETUDE_KERNEL_CHECK_FINITE, plain, 1, &gradients[i], NO_OPERANDS)->integer =
          (int64_t)i;
    }
    for (int i = 0; i < (int)ETUDE_COUNT_OF(sizes); i++)
      add_update(p, (etude_kernel)(ETUDE_KERNEL_SGD + i / 2), (etude_attributes){.variant = i % 2},
                 gradients[i]);
    check_and_free(p, 2e-6);
  }
}

/* The second update of the same averages must not run beside the first. */
static void running_moments_keep_their_order(void **state) {
  (void)state;
  program *p = new_program();
  const etude_layout channels = FLOATS(300);
  const etude_operand running[] = {uniform(p, channels, 0, 1), uniform(p, channels, 1, 2),
                                   count_from(p, 3)};
  for (int turn = 0; turn < 4; turn++) {
    const etude_operand mean = uniform(p, channels, -1, 1);
    if (turn == 2) ((float *)p->initial[mean.buffer])[299] = NAN;
    etude_scalar *scalars = add_task(p, ETUDE_KERNEL_RUNNING_MOMENTS, plain,
                                     OPERANDS(mean, uniform(p, channels, 1, 2)), 3, running);
    scalars[0].real = 0.4;
    scalars[1].real = 1.1;
  }
  check_and_free(p, 1e-6);
}

/* Two strands take turns, and one reads a transient again after another step. */
static void chains_interleave_and_reuse_their_steps(void **state) {
  (void)state;
  program *p = new_program();
  const etude_layout wide = FLOATS(13, 21);
  const etude_layout narrow = typed(wide, ETUDE_BFLOAT16);
  const etude_operand bias = broadcast(uniform(p, FLOATS(1, 21), 0, 1), &wide);
  const etude_operand sum =
      add_map(p, ETUDE_MAP_ADD, wide, OPERANDS(uniform(p, wide, -2, 2), bias));
  const etude_operand other =
      add_map(p, ETUDE_MAP_NEG, FLOATS(5), OPERANDS(uniform(p, FLOATS(5), 0, 1)));
  const etude_operand bent = add_map(p, ETUDE_MAP_TANH, wide, OPERANDS(sum));
  add_map(p, ETUDE_MAP_EXP, other.layout, OPERANDS(other));
  const etude_operand less = add_map(p, ETUDE_MAP_LT, typed(wide, ETUDE_BOOL), OPERANDS(bent, sum));
  const etude_operand chosen = add_map(p, ETUDE_MAP_WHERE, wide, OPERANDS(less, sum, bias));
  add_map(p, ETUDE_MAP_ABS, narrow, OPERANDS(add_map(p, ETUDE_MAP_COPY, narrow, OPERANDS(chosen))));
  assert_int_equal(groups_on(p, shared_gpu()), 1);
  check_and_free(p, 1e-2);
}

int main(int count, char **arguments) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(attention_spans_tiles_of_queries),
      cmocka_unit_test(sorting_merges_runs_and_keeps_equals_in_order),
      cmocka_unit_test(scans_cross_threads),
      cmocka_unit_test(norms_cross_threads),
      cmocka_unit_test(long_reductions_are_split),
      cmocka_unit_test(products_take_either_order),
      cmocka_unit_test(long_batches_of_products_are_split),
      cmocka_unit_test(large_odd_products_are_padded),
      cmocka_unit_test(convolutions_tell_height_from_width),
      cmocka_unit_test(labels_and_their_faults_agree),
      cmocka_unit_test(updates_share_launches_and_stop_at_a_fault),
      cmocka_unit_test(running_moments_keep_their_order),
      cmocka_unit_test(chains_interleave_and_reuse_their_steps),
  };
  if (count > 1) cmocka_set_test_filter(arguments[1]);
  return cmocka_run_group_tests(tests, NULL, NULL);
}

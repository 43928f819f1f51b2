/* The float32 stages on 16-bit operands. Only tuned stages can join a group, so a count of groups
 * also shows that none of its tasks fell to the reference. */
#include "kernels/program.h"
#include "support/cmocka.h"

#include <math.h>

static const etude_attributes plain = {0};

typedef void program_builder(program *p, etude_dtype dtype);

/* The tolerances allow a few roundings to differ. */
static void check_both_types(program_builder *build, int groups) {
  for (int i = 0; i < 2; i++) {
    program *p = new_program();
    build(p, i ? ETUDE_FLOAT16 : ETUDE_BFLOAT16);
    const int found = check_program(p, i ? 2e-3 : 1.6e-2);
    if (groups) assert_int_equal(found, groups);
    free_program(p);
  }
}

static etude_layout image_of(etude_dtype dtype, int64_t height, int64_t width) {
  return etude_channels_last(dtype, LIST_OF(int64_t, 29, 19, height, width));
}

static void add_image_stages(program *p, etude_dtype dtype) {
  const etude_layout image = image_of(dtype, 12, 10);
  const etude_layout small = image_of(dtype, 6, 5);
  const etude_layout statistic = FLOATS(19);
  const etude_attributes by = {.window = {2, 2}, .stride = {2, 2}};
  const etude_operand x = uniform(p, image, -1, 3);
  const etude_operand moments[] = {blank(p, statistic), blank(p, statistic)};
  add_task(p, ETUDE_KERNEL_MOMENTS, plain, OPERANDS(x), 2, moments);
  const etude_operand winners = blank(p, image_of(ETUDE_INT32, 6, 5));
  const etude_operand highest = blank(p, small);
  add_task(p, ETUDE_KERNEL_MAX_POOL, by, OPERANDS(x), OPERANDS(highest, winners));
  add_task(p, ETUDE_KERNEL_MAX_POOL_GRAD, by, OPERANDS(highest, winners),
           OPERANDS(blank(p, image)));

  const etude_operand y = blank(p, image);
  add_task(p, ETUDE_KERNEL_BATCH_NORM, plain, OPERANDS(x, moments[0], moments[1]), OPERANDS(y));
  const etude_operand dropped = blank(p, image);
  add_task(p, ETUDE_KERNEL_DROPOUT, plain, OPERANDS(y), OPERANDS(dropped))[2].real = 0.25;
  const etude_operand pooled = blank(p, small);
  add_task(p, ETUDE_KERNEL_AVG_POOL, by, OPERANDS(dropped), OPERANDS(pooled));
  add_task(p, ETUDE_KERNEL_AVG_POOL_GRAD, by, OPERANDS(pooled), OPERANDS(blank(p, image)));
  const etude_operand dy = uniform(p, image, -1, 1);
  const etude_operand sums[] = {blank(p, statistic), blank(p, statistic)};
  add_task(p, ETUDE_KERNEL_BATCH_NORM_SUMS, plain, OPERANDS(dy, x, moments[0], moments[1]), 2,
           sums);

  add_task(p, ETUDE_KERNEL_BATCH_NORM_GRAD, plain,
           OPERANDS(dy, x, moments[0], moments[1], absent, sums[0], sums[1]),
           OPERANDS(blank(p, image)));
}

static void image_stages_are_cut_only_at_their_sums(void **state) {
  (void)state;
  check_both_types(add_image_stages, 3);
}

static void add_classifier(program *p, etude_dtype dtype) {
  /* A larger product would go to oneDNN where bfloat16 is native, and so leave the group. */
  enum { ROWS = 701, CLASSES = 37, FEATURES = 9 };
  const etude_layout scores = ROW_MAJOR(dtype, ROWS, CLASSES);
  const etude_operand x = uniform(p, ROW_MAJOR(dtype, ROWS, FEATURES), -1, 1);
  const etude_operand weight =
      transposed(uniform(p, ROW_MAJOR(dtype, CLASSES, FEATURES), -0.3, 0.3));
  const etude_operand logits = blank(p, scores);
  add_task(p, ETUDE_KERNEL_MATMUL, plain,
           OPERANDS(x, weight, uniform(p, ROW_MAJOR(dtype, CLASSES), 0, 1)), OPERANDS(logits));
  const etude_operand shares = blank(p, scores);
  add_task(p, ETUDE_KERNEL_SOFTMAX, plain, OPERANDS(logits), OPERANDS(shares));
  add_task(p, ETUDE_KERNEL_SOFTMAX_GRAD, plain, OPERANDS(logits, shares),
           OPERANDS(blank(p, scores)));

  const etude_operand labels = uniform(p, ROW_MAJOR(ETUDE_INT64, ROWS), 0, CLASSES);
  ((int64_t *)p->initial[labels.buffer])[ROWS - 5] = CLASSES;
  const etude_operand loss[] = {blank(p, FLOATS(ROWS)), blank(p, FLOATS(ROWS)),
                                blank(p, FLOATS(ROWS))};
  add_task(p, ETUDE_KERNEL_CROSS_ENTROPY, plain, OPERANDS(logits, labels), 3, loss);
  const etude_operand dloss = broadcast(uniform(p, FLOATS(1), 1, 2), &loss[0].layout);
  const etude_operand dlogits = blank(p, scores);
  add_task(p, ETUDE_KERNEL_CROSS_ENTROPY_GRAD, plain,
           OPERANDS(dloss, logits, labels, absent, loss[1], loss[2]), OPERANDS(dlogits));
  add_reduce(p, ETUDE_REDUCE_MEAN, ROW_MAJOR(dtype, 1, CLASSES), dlogits);
}

static void a_classifier_is_one_group_and_reports_its_bad_label(void **state) {
  (void)state;
  check_both_types(add_classifier, 1);
}

static void add_reductions(program *p, etude_dtype dtype) {
  const etude_operand x = uniform(p, ROW_MAJOR(dtype, 150, 400), -1, 2);
  etude_operand with_gaps = x;
  with_gaps.layout.shape[1] = 333;
  const etude_operand views[] = {x, transposed(x), with_gaps,
                                 viewed(x, ROW_MAJOR(dtype, 2, 30000))};
  for (size_t i = 0; i < ETUDE_COUNT_OF(views); i++) {
    const int64_t *shape = views[i].layout.shape;
    add_reduce(p, ETUDE_REDUCE_SUM, ROW_MAJOR(dtype, shape[0], 1), views[i]);
    add_reduce(p, ETUDE_REDUCE_MAX, ROW_MAJOR(dtype, 1, shape[1]), views[i]);
    add_reduce(p, ETUDE_REDUCE_MEAN, ROW_MAJOR(dtype, 1, 1), views[i]);
    add_task(p, ETUDE_KERNEL_ARG_REDUCE, (etude_attributes){.variant = ETUDE_REDUCE_MAX, .axis = 1},
             OPERANDS(views[i]), OPERANDS(blank(p, ROW_MAJOR(ETUDE_INT64, shape[0], 1))));
  }
  const etude_operand index = uniform(p, ROW_MAJOR(ETUDE_INT64, 150, 1), 0, 9);
  add_task(p, ETUDE_KERNEL_SCATTER_ADD, plain, OPERANDS(x, broadcast(index, &x.layout)),
           OPERANDS(blank(p, ROW_MAJOR(dtype, 9, 400))));

  add_task(p, ETUDE_KERNEL_CHECK_FINITE, plain, OPERANDS(x), NO_OPERANDS)->integer = 1;
  const etude_operand overflowed = uniform(p, x.layout, -1, 1);
  etude_store_real(dtype, p->initial[overflowed.buffer], 59999, INFINITY);
  add_task(p, ETUDE_KERNEL_CHECK_FINITE, plain, OPERANDS(overflowed), NO_OPERANDS)->integer = 2;
}

static void reductions_scatters_and_checks_agree_in_any_layout(void **state) {
  (void)state;
  check_both_types(add_reductions, 0);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(image_stages_are_cut_only_at_their_sums),
      cmocka_unit_test(a_classifier_is_one_group_and_reports_its_bad_label),
      cmocka_unit_test(reductions_scatters_and_checks_agree_in_any_layout),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}

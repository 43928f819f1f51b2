#include "kernels/program.h"
#include "support/cmocka.h"

static const etude_attributes plain = {0};

static int first_group_of(program *self, int threads) {
  etude_backend *cpu = open_cpu(NULL, threads);
  const int count = cpu->functions->fuse(cpu, self->tasks, self->task_count);
  cpu->functions->close(cpu);
  free_program(self);
  return count;
}

static void a_chain_with_branches_and_sums_is_one_group(void **state) {
  (void)state;
  static const int64_t shapes[][2] = {{2, 3}, {601, 67}, {15013, 2}, {7, 5003}};
  for (size_t i = 0; i < ETUDE_COUNT_OF(shapes); i++) {
    program *p = new_program();
    const int64_t rows = shapes[i][0];
    const int64_t columns = shapes[i][1];
    const etude_layout shape = FLOATS(rows, columns);
    const etude_operand x = uniform(p, shape, -2, 2);
    const etude_operand bias = broadcast(uniform(p, FLOATS(1, columns), 0, 1), &shape);
    const etude_operand sum = add_map(p, ETUDE_MAP_ADD, shape, OPERANDS(x, bias));
    const etude_operand bent = add_map(p, ETUDE_MAP_TANH, shape, OPERANDS(sum));
    const etude_operand mask =
        add_map(p, ETUDE_MAP_LT, ROW_MAJOR(ETUDE_BOOL, rows, columns), OPERANDS(x, bias));
    const etude_operand dropped = blank(p, shape);
    add_task(p, ETUDE_KERNEL_DROPOUT, plain, OPERANDS(bent), OPERANDS(dropped))[2].real = 0.25;
    const etude_operand mixed = add_map(p, ETUDE_MAP_WHERE, shape, OPERANDS(mask, dropped, sum));
    const etude_operand mean = add_reduce(p, ETUDE_REDUCE_MEAN, FLOATS(rows, 1), mixed);
    const etude_operand y =
        add_map(p, ETUDE_MAP_SUB, shape, OPERANDS(sum, broadcast(mean, &shape)));
    add_reduce(p, ETUDE_REDUCE_MAX, FLOATS(1, 1), y);
    add_reduce(p, ETUDE_REDUCE_SUM, FLOATS(1, 1), x);
    add_map(p, ETUDE_MAP_GELU, shape, OPERANDS(y));
    assert_int_equal(check_and_free(p, 1e-5), 1);
  }
}

static void add_normalised_classifier(program *p, int64_t batch, int64_t channels, int64_t height) {
  const etude_layout image = IMAGE(batch, channels, height, 11);
  const etude_layout small = IMAGE(batch, channels, 3, 2);
  const etude_layout planar = FLOATS(batch, channels, 3, 2);
  const etude_layout flat = FLOATS(batch, channels * 6);
  const etude_layout statistic = FLOATS(channels);
  const etude_attributes adaptive = {.variant = ETUDE_AVERAGE_ADAPTIVE};
  const etude_operand weight = uniform(p, statistic, 0.5, 2);
  const etude_operand labels = uniform(p, ROW_MAJOR(ETUDE_INT64, batch), 0, 6);
  const etude_operand dloss = uniform(p, FLOATS(batch), 0, 1);

  const etude_operand x = add_map(p, ETUDE_MAP_ABS, image, OPERANDS(uniform(p, image, -1, 3)));
  const etude_operand moments[] = {blank(p, statistic), blank(p, statistic)};
  add_task(p, ETUDE_KERNEL_MOMENTS, plain, OPERANDS(x), 2, moments);

  const etude_operand y = blank(p, image);
  add_task(p, ETUDE_KERNEL_BATCH_NORM, plain, OPERANDS(x, moments[0], moments[1], weight, weight),
           OPERANDS(y));
  const etude_operand active = add_map(p, ETUDE_MAP_SILU, image, OPERANDS(y));
  const etude_operand pooled = blank(p, small);
  add_task(p, ETUDE_KERNEL_AVG_POOL, adaptive, OPERANDS(active), OPERANDS(pooled));
  const etude_operand logits = viewed(add_map(p, ETUDE_MAP_COPY, planar, OPERANDS(pooled)), flat);
  const etude_operand loss[] = {blank(p, dloss.layout), blank(p, dloss.layout),
                                blank(p, dloss.layout)};
  add_task(p, ETUDE_KERNEL_CROSS_ENTROPY, plain, OPERANDS(logits, labels), 3, loss);
  add_reduce(p, ETUDE_REDUCE_SUM, FLOATS(1), loss[0]);

  const etude_operand dlogits = blank(p, flat);
  add_task(p, ETUDE_KERNEL_CROSS_ENTROPY_GRAD, plain,
           OPERANDS(dloss, logits, labels, absent, loss[1], loss[2]), OPERANDS(dlogits));
  add_reduce(p, ETUDE_REDUCE_SUM, FLOATS(1, channels * 6), dlogits);
  const etude_operand dpool = add_map(p, ETUDE_MAP_COPY, small, OPERANDS(viewed(dlogits, planar)));
  const etude_operand dactive = blank(p, image);
  add_task(p, ETUDE_KERNEL_AVG_POOL_GRAD, adaptive, OPERANDS(dpool), OPERANDS(dactive));
  const etude_operand dy = add_map(p, ETUDE_MAP_SILU_GRAD, image, OPERANDS(dactive, y));
  const etude_operand sums[] = {blank(p, statistic), blank(p, statistic)};
  add_task(p, ETUDE_KERNEL_BATCH_NORM_SUMS, plain, OPERANDS(dy, x, moments[0], moments[1]), 2,
           sums);

  const etude_operand dx = blank(p, image);
  add_task(p, ETUDE_KERNEL_BATCH_NORM_GRAD, plain,
           OPERANDS(dy, x, moments[0], moments[1], weight, sums[0], sums[1]), OPERANDS(dx));
  add_map(p, ETUDE_MAP_RELU_GRAD, image, OPERANDS(dx, x));
}

static void a_training_step_is_cut_only_at_its_sums(void **state) {
  (void)state;
  static const int64_t channels[] = {1, 3, 32, 75};
  for (size_t i = 0; i < ETUDE_COUNT_OF(channels); i++) {
    program *p = new_program();
    add_normalised_classifier(p, 11, channels[i], 13);
    assert_int_equal(check_and_free(p, 1e-5), 3);
  }
}

/* 36 rows of 11 pixels make three bands, and pooling needs whole images. */
static void bands_stream_with_whole_images(void **state) {
  (void)state;
  program *p = new_program();
  add_normalised_classifier(p, 6, 20, 36);
  assert_int_equal(check_and_free(p, 1e-5), 3);
}

static void one_image_streams_in_bands(void **state) {
  (void)state;
  program *p = new_program();
  const etude_layout image = IMAGE(1, 24, 48, 40);
  const etude_layout statistic = FLOATS(24);
  const etude_attributes by = {.groups = 1, .stride = {1, 1}, .dilation = {1, 1}};
  const etude_operand scale = broadcast(uniform(p, IMAGE(1, 24, 1, 1), 0, 1), &image);
  const etude_operand x =
      add_map(p, ETUDE_MAP_MUL, image, OPERANDS(uniform(p, image, 0, 1), scale));
  const etude_operand y = blank(p, image);
  add_task(p, ETUDE_KERNEL_CONV, by, OPERANDS(x, uniform(p, IMAGE(24, 24, 1, 1), -1, 1)),
           OPERANDS(y));
  add_task(p, ETUDE_KERNEL_MOMENTS, plain, OPERANDS(y),
           OPERANDS(blank(p, statistic), blank(p, statistic)));
  assert_int_equal(check_and_free(p, 1e-5), 1);
}

static void sequences_stream_with_their_flattened_views(void **state) {
  (void)state;
  program *p = new_program();
  const etude_layout sequences = FLOATS(5, 37, 24);
  const etude_operand x =
      add_map(p, ETUDE_MAP_GELU, sequences, OPERANDS(uniform(p, sequences, 0, 1)));
  const etude_operand y = blank(p, FLOATS(185, 24));
  add_task(p, ETUDE_KERNEL_MATMUL, plain,
           OPERANDS(viewed(x, y.layout), uniform(p, FLOATS(24, 24), -1, 1)), OPERANDS(y));
  add_reduce(p, ETUDE_REDUCE_SUM, FLOATS(1, 24), y);
  add_map(p, ETUDE_MAP_ADD, sequences, OPERANDS(viewed(y, sequences), x));
  assert_int_equal(check_and_free(p, 1e-5), 1);
}

static void products_stream_with_their_neighbours(void **state) {
  (void)state;
  program *p = new_program();
  const etude_attributes by = {.groups = 1, .stride = {1, 1}, .dilation = {1, 1}};
  const etude_operand x = uniform(p, IMAGE(23, 3, 12, 12), -1, 1);
  const etude_operand filters = uniform(p, IMAGE(20, 3, 3, 3), -0.2, 0.2);
  const etude_operand y = blank(p, IMAGE(23, 20, 10, 10));
  add_task(p, ETUDE_KERNEL_CONV, by, OPERANDS(x, filters), OPERANDS(y));
  const etude_operand active = add_map(p, ETUDE_MAP_TANH, y.layout, OPERANDS(y));
  const etude_operand head = transposed(uniform(p, FLOATS(7, 2000), -0.05, 0.05));
  add_task(p, ETUDE_KERNEL_MATMUL, plain, OPERANDS(viewed(active, FLOATS(23, 2000)), head),
           OPERANDS(blank(p, FLOATS(23, 7))));
  add_task(p, ETUDE_KERNEL_CONV_WEIGHT_GRAD, by, OPERANDS(active, x),
           OPERANDS(blank(p, filters.layout)));
  assert_int_equal(check_and_free(p, 1e-4), 1);
}

static program *head_behind_images(int64_t side) {
  program *p = new_program();
  const etude_layout image = IMAGE(64, 4, side, side);
  const int64_t features = 4 * side * side;
  const etude_operand y = add_map(p, ETUDE_MAP_RELU, image, OPERANDS(uniform(p, image, -1, 1)));
  add_task(p, ETUDE_KERNEL_MATMUL, plain,
           OPERANDS(viewed(y, FLOATS(64, features)), uniform(p, FLOATS(features, 2), -1, 1)),
           OPERANDS(blank(p, FLOATS(64, 2))));
  return p;
}

static void a_matmul_is_not_run_a_row_at_a_time(void **state) {
  (void)state;
  assert_int_equal(first_group_of(head_behind_images(8), 1), 2);
  assert_int_equal(first_group_of(head_behind_images(30), 1), 1);
}

static etude_operand start_with_square(program *p) {
  return add_map(p, ETUDE_MAP_NEG, FLOATS(8, 8), OPERANDS(uniform(p, FLOATS(8, 8), 0, 1)));
}

static void a_reader_of_other_rows_is_declined(void **state) {
  (void)state;
  etude_layout views[] = {FLOATS(8, 8), FLOATS(1, 64), FLOATS(8, 8), FLOATS(8, 2)};
  views[0] = transposed((etude_operand){.layout = views[0]}).layout;
  views[2].strides[0] = 0;
  views[3].strides[0] = 1;
  views[3].strides[1] = 56;
  for (size_t i = 0; i < ETUDE_COUNT_OF(views); i++) {
    program *p = new_program();
    const etude_operand view = viewed(start_with_square(p), views[i]);
    add_map(p, ETUDE_MAP_ABS, FLOATS(views[i].shape[0], views[i].shape[1]), OPERANDS(view));
    assert_int_equal(check_and_free(p, 0), 2);
  }

  program *p = new_program();
  const etude_operand table = start_with_square(p);
  const etude_operand index = uniform(p, ROW_MAJOR(ETUDE_INT64, 8, 8), 0, 8);
  add_task(p, ETUDE_KERNEL_GATHER, plain, OPERANDS(table, index), OPERANDS(blank(p, table.layout)));
  assert_int_equal(check_and_free(p, 0), 2);
}

static void a_reader_of_a_sum_over_rows_is_declined(void **state) {
  (void)state;
  program *p = new_program();
  const etude_operand sums = add_reduce(p, ETUDE_REDUCE_SUM, FLOATS(1, 8), start_with_square(p));
  add_map(p, ETUDE_MAP_ABS, FLOATS(8), OPERANDS(viewed(sums, FLOATS(8))));
  assert_int_equal(first_group_of(p, 1), 2);
}

static void a_writer_of_what_was_read_is_declined(void **state) {
  (void)state;
  program *p = new_program();
  const etude_operand x = uniform(p, FLOATS(8, 8), 0, 1);
  const etude_operand y = add_map(p, ETUDE_MAP_NEG, x.layout, OPERANDS(transposed(x)));
  add_task(p, ETUDE_KERNEL_MAP, plain, OPERANDS(y), OPERANDS(x));
  assert_int_equal(first_group_of(p, 1), 1);
}

/* Only planned, so the buffers need no memory. */
static program *pair_over(etude_layout shape) {
  program *p = new_program();
  const etude_operand operands[] = {
      {shape, .buffer = 0}, {shape, .buffer = 1}, {shape, .buffer = 2}};
  add_task(p, ETUDE_KERNEL_MAP, plain, 1, operands, 1, operands + 1);
  add_task(p, ETUDE_KERNEL_MAP, plain, 1, operands + 1, 1, operands + 2);
  return p;
}

static void groups_that_would_not_pay_are_declined(void **state) {
  (void)state;
  assert_int_equal(first_group_of(pair_over(FLOATS(2, 200000)), 2), 2);
  assert_int_equal(first_group_of(pair_over(FLOATS(2, 200000)), 3), 1);
  assert_int_equal(first_group_of(pair_over(FLOATS(2, 20)), 3), 2);
  assert_int_equal(first_group_of(pair_over(FLOATS(64, 10000000)), 2), 1);
  assert_int_equal(first_group_of(pair_over(ROW_MAJOR(ETUDE_FLOAT32, 0, 4)), 2), 1);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_chain_with_branches_and_sums_is_one_group),
      cmocka_unit_test(a_training_step_is_cut_only_at_its_sums),
      cmocka_unit_test(bands_stream_with_whole_images),
      cmocka_unit_test(one_image_streams_in_bands),
      cmocka_unit_test(sequences_stream_with_their_flattened_views),
      cmocka_unit_test(products_stream_with_their_neighbours),
      cmocka_unit_test(a_matmul_is_not_run_a_row_at_a_time),
      cmocka_unit_test(a_reader_of_other_rows_is_declined),
      cmocka_unit_test(a_reader_of_a_sum_over_rows_is_declined),
      cmocka_unit_test(a_writer_of_what_was_read_is_declined),
      cmocka_unit_test(groups_that_would_not_pay_are_declined),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}

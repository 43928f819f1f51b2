#include "base/layout.h"

#include "support/cmocka.h"

#include <string.h>

#define SIZES(...) ((const int64_t[]){__VA_ARGS__})

static etude_layout strided(int rank, const int64_t *shape, const int64_t *strides) {
  etude_layout layout = {.dtype = ETUDE_FLOAT32, .rank = rank};
  memcpy(layout.shape, shape, (size_t)rank * sizeof *shape);
  memcpy(layout.strides, strides, (size_t)rank * sizeof *strides);
  return layout;
}

static void expect_strides(etude_layout layout, const int64_t *strides) {
  for (int axis = 0; axis < layout.rank; axis++)
    assert_int_equal(layout.strides[axis], strides[axis]);
}

static void lays_out_row_major_and_channels_last(void **state) {
  (void)state;
  const int64_t shape[] = {2, 3, 4, 5};
  const etude_layout rows = etude_row_major(ETUDE_FLOAT32, 4, shape);
  const etude_layout image = etude_channels_last(ETUDE_FLOAT32, 4, shape);
  expect_strides(rows, SIZES(60, 20, 5, 1));
  expect_strides(image, SIZES(60, 1, 15, 3));
  expect_strides(etude_channels_last(ETUDE_FLOAT32, 3, shape), SIZES(12, 1, 3));
  expect_strides(etude_channels_last(ETUDE_FLOAT32, 2, shape), SIZES(3, 1));
  assert_int_equal(etude_numel(&image), 120);
  assert_true(etude_is_row_major(&rows) && !etude_is_channels_last(&rows));
  assert_true(etude_is_channels_last(&image) && !etude_is_row_major(&image));
  assert_true(etude_same_shape(&rows, &image) && !etude_same_placement(&rows, &image));
}

static void holds_one_element_at_rank_0(void **state) {
  (void)state;
  const etude_layout scalar = etude_row_major(ETUDE_INT64, 0, NULL);
  const etude_layout vector = etude_row_major(ETUDE_INT64, 1, SIZES(1));
  assert_int_equal(etude_numel(&scalar), 1);
  assert_true(etude_is_dense(&scalar) && etude_is_channels_last(&scalar));
  assert_false(etude_same_shape(&scalar, &vector));
}

static void ignores_strides_that_place_no_element(void **state) {
  (void)state;
  const etude_layout grey = strided(4, SIZES(2, 1, 4, 5), SIZES(20, 77, 5, 1));
  const etude_layout empty = strided(3, SIZES(2, 0, 4), SIZES(9, 9, 9));
  assert_true(etude_is_row_major(&grey) && etude_is_channels_last(&grey));
  assert_true(etude_is_row_major(&empty) && etude_is_dense(&empty));
  assert_int_equal(etude_numel(&empty), 0);
}

static void orders_axes_by_stride_but_leaves_repeats_in_place(void **state) {
  (void)state;
  const etude_layout model = strided(4, SIZES(2, 3, 4, 5), SIZES(1, 0, 100, 10));
  const int expected[] = {2, 1, 3, 0};
  int axes[4];
  etude_memory_order(&model, axes);
  assert_memory_equal(axes, expected, sizeof expected);

  const etude_layout dense = etude_dense_like(&model, ETUDE_BOOL, model.shape);
  expect_strides(dense, SIZES(1, 10, 30, 2));
  assert_int_equal(dense.dtype, ETUDE_BOOL);
}

static bool fills_a_block_once(const etude_layout *layout) {
  const int64_t *shape = layout->shape;
  const int64_t *strides = layout->strides;
  const int64_t count = shape[0] * shape[1] * shape[2];
  uint64_t filled = 0;
  for (int64_t i = 0; i < count; i++) {
    const int64_t offset = i % shape[0] * strides[0] + i / shape[0] % shape[1] * strides[1] +
                           i / (shape[0] * shape[1]) * strides[2];
    filled |= UINT64_C(1) << offset;
  }
  return filled == (UINT64_C(1) << count) - 1;
}

static void calls_dense_exactly_the_small_layouts_that_fill_a_block(void **state) {
  (void)state;
  for (int shape = 0; shape < 27; shape++) {
    for (int strides = 0; strides < 1000; strides++) {
      const etude_layout layout = strided(3, SIZES(1 + shape % 3, 1 + shape / 3 % 3, 1 + shape / 9),
                                          SIZES(strides % 10, strides / 10 % 10, strides / 100));
      assert_int_equal(etude_is_dense(&layout), fills_a_block_once(&layout));
    }
  }
}

static void describes_even_the_longest_layout(void **state) {
  (void)state;
  etude_layout layout = etude_row_major(ETUDE_FLOAT32, 2, SIZES(32, 8));
  etude_description description = etude_describe(&layout);
  assert_string_equal(description.text, "float32[32, 8]");

  layout = (etude_layout){.dtype = ETUDE_BFLOAT16, .rank = ETUDE_MAX_RANK};
  for (int axis = 0; axis < ETUDE_MAX_RANK; axis++) layout.shape[axis] = INT64_MIN;
  description = etude_describe(&layout);
  assert_int_equal(strlen(description.text), strlen("bfloat16[]") + (8 * 20 + 7 * 2));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(lays_out_row_major_and_channels_last),
      cmocka_unit_test(holds_one_element_at_rank_0),
      cmocka_unit_test(ignores_strides_that_place_no_element),
      cmocka_unit_test(orders_axes_by_stride_but_leaves_repeats_in_place),
      cmocka_unit_test(calls_dense_exactly_the_small_layouts_that_fill_a_block),
      cmocka_unit_test(describes_even_the_longest_layout),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}

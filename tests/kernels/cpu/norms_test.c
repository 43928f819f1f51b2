/* The tuned norms and resizing, at sizes that fill tiles, lanes and stretches. */
#include "kernels/program.h"
#include "support/cmocka.h"

static const double EPS = 1e-5;

/* A norm, whose input this returns, between two element-wise tasks. Without `groups`, it is a layer
 * norm. */
static etude_operand add_norm(program *p, etude_attributes by, etude_operand x,
                              etude_operand weight, etude_operand moments[2]) {
  const int64_t *shape = x.layout.shape;
  for (int i = 0; i < 2; i++)
    moments[i] = blank(p, by.groups ? FLOATS(shape[0], by.groups) : FLOATS(shape[0]));
  const etude_operand y = blank(p, x.layout);
  const etude_operand bias = uniform(p, FLOATS(shape[1]), -1, 1);
  const etude_operand negated = add_map(p, ETUDE_MAP_NEG, x.layout, OPERANDS(x));
  etude_scalar *scalars =
      add_task(p, by.groups ? ETUDE_KERNEL_GROUP_NORM : ETUDE_KERNEL_LAYER_NORM, by,
               OPERANDS(negated, weight, bias), OPERANDS(y, moments[0], moments[1]));
  scalars[0].real = EPS;
  add_map(p, ETUDE_MAP_NEG, x.layout, OPERANDS(y));
  return negated;
}

static int check_norm_and_gradient(etude_attributes by, etude_layout layout, double tolerance) {
  program *p = new_program();
  const etude_layout channels = FLOATS(layout.shape[1]);
  const etude_operand weight = uniform(p, channels, 0.5, 2);
  etude_operand moments[2];
  const etude_operand x = add_norm(p, by, uniform(p, layout, -1, 3), weight, moments);
  add_task(p, by.groups ? ETUDE_KERNEL_GROUP_NORM_GRAD : ETUDE_KERNEL_LAYER_NORM_GRAD, by,
           OPERANDS(uniform(p, layout, -1, 1), x, weight, moments[0], moments[1]),
           OPERANDS(blank(p, layout), blank(p, channels), blank(p, channels)));
  return check_and_free(p, tolerance);
}

static void layer_norms_fuse_and_keep_their_bits(void **state) {
  (void)state;
  for (etude_attributes by = {0}; by.variant <= 1; by.variant++) {
    assert_int_equal(check_norm_and_gradient(by, FLOATS(301, 75), 3e-5), 1);
    check_norm_and_gradient(by, FLOATS(2, 4201), 3e-5);
  }
  const etude_layout narrow = ROW_MAJOR(ETUDE_BFLOAT16, 301, 40);
  assert_int_equal(check_norm_and_gradient((etude_attributes){0}, narrow, 1e-2), 1);
}

static void group_norms_fuse_and_keep_their_bits(void **state) {
  (void)state;
  const etude_attributes by = {.groups = 3};
  assert_int_equal(check_norm_and_gradient(by, IMAGE(12, 24, 9, 7), 3e-5), 1);
  check_norm_and_gradient(by, IMAGE(1, 3, 75, 71), 1e-4);
  check_norm_and_gradient(by, IMAGE(70, 51, 1, 1), 3e-5);
  etude_layout narrow = IMAGE(12, 6, 9, 7);
  narrow.dtype = ETUDE_FLOAT16;
  assert_int_equal(check_norm_and_gradient(by, narrow, 2e-3), 1);
}

/* Here a float32 mean is off by up to a hundredth of the spread. */
static void norms_keep_their_digits_under_a_large_mean(void **state) {
  (void)state;
  for (etude_attributes by = {0}; by.groups <= 2; by.groups += 2) {
    program *p = new_program();
    const etude_layout layout = by.groups ? IMAGE(2, 6, 40, 31) : FLOATS(7, 771);
    etude_operand moments[2];
    add_norm(p, by, uniform(p, layout, 99999, 100001), absent, moments);
    check_and_free(p, 3e-6);
  }
}

static int check_resize(etude_interpolation mode, etude_layout x, int64_t height, int64_t width,
                        double tolerance) {
  program *p = new_program();
  const etude_attributes by = {.variant = (int32_t)mode};
  etude_layout resized = IMAGE(x.shape[0], x.shape[1], height, width);
  resized.dtype = x.dtype;
  const etude_operand y = blank(p, resized);
  add_task(p, ETUDE_KERNEL_RESIZE, by, OPERANDS(uniform(p, x, 0, 100)), OPERANDS(y));
  const etude_operand dy = add_map(p, ETUDE_MAP_NEG, resized, OPERANDS(y));
  if (etude_dtype_is_float(x.dtype))
    add_task(p, ETUDE_KERNEL_RESIZE_GRAD, by, OPERANDS(dy), OPERANDS(blank(p, x)));
  return check_and_free(p, tolerance);
}

static void resizing_fuses_and_keeps_its_bits(void **state) {
  (void)state;
  for (etude_interpolation mode = ETUDE_NEAREST; mode <= ETUDE_BILINEAR; mode++) {
    assert_int_equal(check_resize(mode, IMAGE(12, 3, 5, 7), 13, 9, 2e-6), 1);
    check_resize(mode, IMAGE(1, 19, 21, 6), 8, 31, 2e-6);
    check_resize(mode, IMAGE(2, 1, 41, 50), 60, 11, 2e-6);
    etude_layout narrow = IMAGE(12, 5, 4, 3);
    narrow.dtype = ETUDE_BFLOAT16;
    check_resize(mode, narrow, 7, 6, 1e-2);
  }
  etude_layout mask = IMAGE(3, 1, 9, 50);
  for (mask.dtype = ETUDE_UINT8; mask.dtype <= ETUDE_INT64; mask.dtype++)
    check_resize(ETUDE_NEAREST, mask, 70, 33, 0);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(layer_norms_fuse_and_keep_their_bits),
      cmocka_unit_test(group_norms_fuse_and_keep_their_bits),
      cmocka_unit_test(norms_keep_their_digits_under_a_large_mean),
      cmocka_unit_test(resizing_fuses_and_keeps_its_bits),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}

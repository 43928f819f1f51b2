#include "base/random.h"

#include "support/cmocka.h"

enum { DRAWS = 200000 };

/* Allows five standard errors. */
static void expect_mean(double sum, double mean, double variance) {
  if (!(fabs(sum / DRAWS - mean) < 5 * sqrt(variance / DRAWS)))
    fail_msg("the mean is %g, not %g", sum / DRAWS, mean);
}

static void gives_the_published_outputs_of_splitmix64(void **state) {
  (void)state;
  assert_int_equal(etude_hash(0, 0), UINT64_C(0xE220A8397B1DCDAF));
  assert_int_equal(etude_hash(0, 1), UINT64_C(0x6E789E6AA1B965F4));
  assert_int_equal(etude_hash(1234567, 0), UINT64_C(6457827717110365317));
  assert_int_equal(etude_hash(1234567, 4), UINT64_C(16408922859458223821));
}

static void stays_in_range_for_the_most_extreme_bits(void **state) {
  (void)state;
  assert_true(etude_bits_to_uniform(0) == 0);
  assert_true(etude_bits_to_uniform(UINT64_MAX) == 1 - 0x1p-24F);
  assert_true(etude_bits_to_normal(0) == 0);
  assert_true(fabs(etude_bits_to_normal(UINT64_MAX) - sqrt(48 * M_LN2)) < 1e-9);
  assert_int_equal(etude_bits_below(0, 10), 0);
  assert_int_equal(etude_bits_below(UINT64_MAX, 10), 9);
  assert_int_equal(etude_bits_below(UINT64_MAX, UINT64_MAX), UINT64_MAX - 1);
}

/* The float32 nearest to each of the last three shares is below it, and would keep a draw too many.
 */
static void a_threshold_is_the_first_draw_that_reaches_its_share(void **state) {
  (void)state;
  assert_true(etude_uniform_threshold(0) == 0);
  assert_true(etude_uniform_threshold(0.5) == 0.5F);
  assert_true(etude_uniform_threshold(1e-300) == 0x1p-24F);
  assert_true(etude_uniform_threshold(0.5 + 1e-12) == 0.5F + 0x1p-24F);
  assert_true(etude_uniform_threshold(0.9) == 15099495 * 0x1p-24F);
}

static void draws_uniforms_with_the_right_moments(void **state) {
  (void)state;
  double sum = 0;
  double squares = 0;
  double with_next_draw = 0;
  double with_next_key = 0;
  for (uint64_t i = 0; i < DRAWS; i++) {
    const double centred = etude_bits_to_uniform(etude_hash(1, i)) - 0.5;
    sum += centred;
    squares += centred * centred;
    with_next_draw += centred * (etude_bits_to_uniform(etude_hash(1, i + 1)) - 0.5);
    with_next_key += centred * (etude_bits_to_uniform(etude_hash(2, i)) - 0.5);
  }
  expect_mean(sum, 0, 1.0 / 12);
  expect_mean(squares, 1.0 / 12, 1.0 / 180);
  expect_mean(with_next_draw, 0, 1.0 / 144);
  expect_mean(with_next_key, 0, 1.0 / 144);
}

static void draws_normals_with_the_right_moments(void **state) {
  (void)state;
  const double moments[] = {1, 0, 1, 0, 3, 0, 15, 0, 105};
  for (size_t power = 1; power <= 4; power++) {
    double sum = 0;
    for (uint64_t i = 0; i < DRAWS; i++)
      sum += pow(etude_bits_to_normal(etude_hash(3, i)), (double)power);
    expect_mean(sum, moments[power], moments[2 * power] - moments[power] * moments[power]);
  }
}

static void draws_each_integer_equally_often(void **state) {
  (void)state;
  enum { FACES = 7 };
  int seen[FACES] = {0};
  for (uint64_t i = 0; i < DRAWS; i++) seen[etude_bits_below(etude_hash(4, i), FACES)]++;
  const double chance = 1.0 / FACES;
  for (int face = 0; face < FACES; face++) expect_mean(seen[face], chance, chance * (1 - chance));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(gives_the_published_outputs_of_splitmix64),
      cmocka_unit_test(stays_in_range_for_the_most_extreme_bits),
      cmocka_unit_test(a_threshold_is_the_first_draw_that_reaches_its_share),
      cmocka_unit_test(draws_uniforms_with_the_right_moments),
      cmocka_unit_test(draws_normals_with_the_right_moments),
      cmocka_unit_test(draws_each_integer_equally_often),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}

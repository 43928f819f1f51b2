#include "data/epoch.h"
#include "data/permutation.h"

#include "base/random.h"
#include "support/cmocka.h"

#include <stdlib.h>

static void the_permutation_matches_its_specification(void **state) {
  (void)state;
  const uint64_t expected[] = {4, 7, 9, 8, 2, 6, 5, 3, 1, 0};
  assert_true(etude_hash(0, 0) == UINT64_C(0xE220A8397B1DCDAF));
  for (uint64_t i = 0; i < 10; i++) assert_int_equal(etude_permute(1, 10, i), expected[i]);
}

static void expect_bijection(uint64_t count) {
  bool *seen = test_calloc(count, sizeof *seen);
  for (uint64_t position = 0; position < count; position++) {
    const uint64_t item = etude_permute(etude_hash(7, count), count, position);
    assert_true(item < count && !seen[item]);
    seen[item] = true;
  }
  test_free(seen);
}

static void the_permutation_is_a_bijection(void **state) {
  (void)state;
  for (uint64_t count = 1; count <= 300; count++) expect_bijection(count);
  expect_bijection(4096);
  expect_bijection(4097);
  expect_bijection(65537);
}

static void only_the_last_batch_is_short(void **state) {
  (void)state;
  etude_epoch epoch = {.samples = 60000, .batch_size = 128};
  assert_int_equal(etude_epoch_batches(&epoch), 469);
  assert_int_equal(etude_epoch_rows(&epoch, 467), 128);
  assert_int_equal(etude_epoch_rows(&epoch, 468), 96);
  epoch.drop_last = true;
  assert_int_equal(etude_epoch_batches(&epoch), 468);
  assert_int_equal(etude_epoch_batches(&(etude_epoch){.samples = 6, .batch_size = 3}), 2);
  assert_int_equal(etude_epoch_batches(&(etude_epoch){.samples = 0, .batch_size = 3}), 0);
  assert_int_equal(etude_epoch_batches(&(etude_epoch){.samples = 6, .batch_size = INT64_MAX}), 1);
}

static int agreements(etude_epoch a, etude_epoch b) {
  int count = 0;
  for (int64_t position = 0; position < a.samples; position++)
    count += etude_epoch_sample(&a, position) == etude_epoch_sample(&b, position);
  return count;
}

/* Two unrelated orders agree in one place on average. */
static void seed_and_epoch_alone_decide_the_order(void **state) {
  (void)state;
  const etude_epoch base = {.seed = 1, .number = 2, .samples = 1000, .shuffle = true};
  etude_epoch other = base;
  other.batch_size = 7;
  assert_int_equal(agreements(base, other), 1000);
  other.number = 3;
  assert_true(agreements(base, other) < 8);
  other.seed = 2;
  other.number = 1;
  assert_true(agreements(base, other) < 8);
  other.shuffle = false;
  assert_true(agreements(base, other) < 8);
  assert_int_equal(etude_epoch_sample(&other, 123), 123);
}

/* 27.9 is the 99.9th percentile of chi-squared with 9 degrees of freedom. */
static void each_sample_comes_first_equally_often(void **state) {
  (void)state;
  int firsts[10] = {0};
  for (int64_t number = 0; number < 10000; number++)
    firsts[etude_epoch_sample(&(etude_epoch){.number = number, .samples = 10, .shuffle = true},
                              0)]++;
  double chi_squared = 0;
  for (int i = 0; i < 10; i++) chi_squared += (firsts[i] - 1000.0) * (firsts[i] - 1000.0) / 1000;
  assert_true(chi_squared < 27.9);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(the_permutation_matches_its_specification),
      cmocka_unit_test(the_permutation_is_a_bijection),
      cmocka_unit_test(only_the_last_batch_is_short),
      cmocka_unit_test(seed_and_epoch_alone_decide_the_order),
      cmocka_unit_test(each_sample_comes_first_equally_often),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}

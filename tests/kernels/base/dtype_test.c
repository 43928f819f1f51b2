#include "base/dtype.h"

#include "support/cmocka.h"

#include <math.h>

enum { SIGN = 0x8000 };

static const struct half {
  etude_dtype dtype;
  int infinity;
} halves[] = {{ETUDE_FLOAT16, 0x7C00}, {ETUDE_BFLOAT16, 0x7F80}};

static double decode(etude_dtype dtype, int bits) {
  const uint16_t element = (uint16_t)bits;
  return etude_load_real(dtype, &element, 0);
}

static int encode(etude_dtype dtype, double value) {
  uint16_t element = 0;
  etude_store_real(dtype, &element, 0, value);
  return element;
}

static int64_t real_as(etude_dtype dtype, double value) {
  int64_t element = 0;
  etude_store_real(dtype, &element, 0, value);
  return etude_load_integer(dtype, &element, 0);
}

static void decodes_the_landmarks_of_both_16_bit_floats(void **state) {
  (void)state;
  assert_true(decode(ETUDE_FLOAT16, 0x0001) == 0x1p-24);
  assert_true(decode(ETUDE_FLOAT16, 0x0400) == 0x1p-14);
  assert_true(decode(ETUDE_FLOAT16, 0x3C01) == 1 + 0x1p-10);
  assert_true(decode(ETUDE_FLOAT16, 0x7BFF) == 65504);
  assert_true(decode(ETUDE_FLOAT16, 0xFC00) == -INFINITY);
  assert_true(decode(ETUDE_BFLOAT16, 0x0001) == 0x1p-133);
  assert_true(decode(ETUDE_BFLOAT16, 0x3F81) == 1 + 0x1p-7);
  assert_true(decode(ETUDE_BFLOAT16, 0x7F7F) == 0x1.FEp127);
  assert_true(decode(ETUDE_BFLOAT16, 0xFF80) == -INFINITY);
}

static void round_trips_every_16_bit_pattern(void **state) {
  (void)state;
  for (const struct half *half = halves; half < halves + 2; half++) {
    for (int bits = 0; bits <= 0xFFFF; bits++) {
      const double value = decode(half->dtype, bits);
      const int again = encode(half->dtype, value);
      if ((bits & ~SIGN) > half->infinity)
        assert_true(isnan(value) && (again & ~SIGN) > half->infinity);
      else
        assert_int_equal(again, bits);
    }
  }
}

static void rounds_every_tie_to_even_and_its_neighbours_to_nearest(void **state) {
  (void)state;
  for (const struct half *half = halves; half < halves + 2; half++) {
    for (int low = 0; low + 1 < half->infinity; low++) {
      const float tie = (float)((decode(half->dtype, low) + decode(half->dtype, low + 1)) / 2);
      const int even = low + low % 2;
      assert_int_equal(encode(half->dtype, tie), even);
      assert_int_equal(encode(half->dtype, -tie), SIGN | even);
      assert_int_equal(encode(half->dtype, nextafterf(tie, 0)), low);
      assert_int_equal(encode(half->dtype, nextafterf(tie, INFINITY)), low + 1);
    }
  }
}

static void overflows_to_infinity_from_the_last_tie(void **state) {
  (void)state;
  assert_int_equal(encode(ETUDE_FLOAT16, 65519.99), 0x7BFF);
  assert_int_equal(encode(ETUDE_FLOAT16, 65520), 0x7C00);
  assert_int_equal(encode(ETUDE_FLOAT16, -1e300), 0xFC00);
  assert_int_equal(encode(ETUDE_BFLOAT16, 0x1.FEFFFEp127), 0x7F7F);
  assert_int_equal(encode(ETUDE_BFLOAT16, 0x1.FFp127), 0x7F80);
}

static void truncates_and_saturates_reals_and_then_wraps(void **state) {
  (void)state;
  assert_int_equal(real_as(ETUDE_INT64, 2.9), 2);
  assert_int_equal(real_as(ETUDE_INT64, -2.9), -2);
  assert_int_equal(real_as(ETUDE_INT64, NAN), 0);
  assert_int_equal(real_as(ETUDE_INT64, 0x1p63 - 1024), INT64_MAX - 1023);
  assert_int_equal(real_as(ETUDE_INT64, 0x1p63), INT64_MAX);
  assert_int_equal(real_as(ETUDE_INT64, -INFINITY), INT64_MIN);
  assert_int_equal(real_as(ETUDE_INT32, 0x1p31), INT32_MIN);
  assert_int_equal(real_as(ETUDE_UINT8, 257.5), 1);
  assert_int_equal(real_as(ETUDE_UINT8, -1), 255);
}

static void counts_whatever_is_not_zero_as_true(void **state) {
  (void)state;
  assert_int_equal(real_as(ETUDE_BOOL, 0.25), 1);
  assert_int_equal(real_as(ETUDE_BOOL, NAN), 1);
  assert_int_equal(real_as(ETUDE_BOOL, -0.0), 0);
  uint8_t element = 0;
  etude_store_integer(ETUDE_BOOL, &element, 0, 256);
  assert_int_equal(element, 1);
}

static void keeps_integers_that_a_double_cannot_hold(void **state) {
  (void)state;
  int64_t element = 0;
  etude_store_integer(ETUDE_INT64, &element, 0, INT64_MAX - 1);
  assert_int_equal(etude_load_integer(ETUDE_INT64, &element, 0), INT64_MAX - 1);
}

static void writes_only_the_element_at_the_index(void **state) {
  (void)state;
  for (etude_dtype dtype = 0; dtype < ETUDE_DTYPE_COUNT; dtype++) {
    _Alignas(8) uint8_t memory[32] = {0};
    etude_store_integer(dtype, memory, 2, 1);
    for (int index = 0; index < 4; index++)
      assert_true(etude_load_real(dtype, memory, index) == (index == 2));
    for (size_t byte = 0; byte < sizeof memory; byte++)
      if (memory[byte]) assert_int_equal(byte / etude_dtype_bytes(dtype), 2);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(decodes_the_landmarks_of_both_16_bit_floats),
      cmocka_unit_test(round_trips_every_16_bit_pattern),
      cmocka_unit_test(rounds_every_tie_to_even_and_its_neighbours_to_nearest),
      cmocka_unit_test(overflows_to_infinity_from_the_last_tie),
      cmocka_unit_test(truncates_and_saturates_reals_and_then_wraps),
      cmocka_unit_test(counts_whatever_is_not_zero_as_true),
      cmocka_unit_test(keeps_integers_that_a_double_cannot_hold),
      cmocka_unit_test(writes_only_the_element_at_the_index),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}

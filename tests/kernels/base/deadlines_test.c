#include "base/background.h"

#include "support/cmocka.h"

#include <errno.h>
#include <math.h>

static void expect_deadline(double asked, int64_t nanoseconds_ahead) {
  const int64_t before = etude_nanoseconds_now();
  const struct timespec deadline = etude_deadline_after(asked);
  const int64_t after = etude_nanoseconds_now();
  assert_in_range(deadline.tv_nsec, 0, 999999999);
  const int64_t start = deadline.tv_sec * 1000000000 + deadline.tv_nsec - nanoseconds_ahead;
  assert_in_range(start, before, after);
}

static void any_number_gives_a_valid_deadline(void **state) {
  (void)state;
  expect_deadline(1.75, 1750000000);
  expect_deadline(0, 0);
  expect_deadline(-3, 0);
  expect_deadline(NAN, 0);
  expect_deadline(INFINITY, INT64_C(1000000000) * 1000000000);
}

/* On the clock of dates, this deadline would lie decades back. */
static void a_timed_wait_lasts_until_its_deadline(void **state) {
  (void)state;
  pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  pthread_cond_t never;
  etude_init_timed_condition(&never);
  const double start = etude_seconds_now();
  const struct timespec deadline = etude_deadline_after(0.02);

  assert_int_equal(pthread_mutex_lock(&lock), 0);
  int result = 0;
  while (result == 0) result = pthread_cond_timedwait(&never, &lock, &deadline);
  assert_int_equal(pthread_mutex_unlock(&lock), 0);
  assert_int_equal(result, ETIMEDOUT);
  assert_true(etude_seconds_now() - start > 0.019);
  assert_int_equal(pthread_cond_destroy(&never), 0);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(any_number_gives_a_valid_deadline),
      cmocka_unit_test(a_timed_wait_lasts_until_its_deadline),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}

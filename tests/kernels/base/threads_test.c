#include "base/threads.h"

#include "counting_allocator.h"
#include "support/cmocka.h"

#include <dirent.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { MOST_PARTS = 1000, PATIENCE_MILLISECONDS = 60000 };

static etude_threads *open_pool(int count) {
  etude_error error;
  etude_threads *pool = NULL;
  assert_int_equal(etude_threads_open(&etude_system_allocator, &error, count, &pool), ETUDE_OK);
  assert_int_equal(etude_threads_count(pool), count);
  return pool;
}

/* Plain fields, so that ThreadSanitizer also checks that the pool orders memory. */
typedef struct tally {
  int visits[MOST_PARTS];
  int workers[MOST_PARTS];
} tally;

static void visit(void *job, int64_t index, int worker) {
  tally *seen = job;
  seen->visits[index]++;
  seen->workers[index] = worker;
}

static void expect_each_part_once(etude_threads *pool, int parts, int workers) {
  tally seen = {0};
  etude_threads_run(pool, parts, visit, &seen);
  for (int i = 0; i < parts; i++) {
    assert_int_equal(seen.visits[i], 1);
    assert_in_range(seen.workers[i], 0, workers - 1);
  }
  if (parts < MOST_PARTS) assert_int_equal(seen.visits[parts], 0);
}

/* A job that ends well only if each of its parts is on a thread of its own at the same time. */
typedef struct meeting {
  int expected;
  atomic_int arrived;
  struct attendee {
    int visits;
    bool met_all, blocks_signals;
    pthread_t thread;
  } workers[64];
} meeting;

static void attend(void *job, int64_t index, int worker) {
  (void)index;
  meeting *room = job;
  atomic_fetch_add(&room->arrived, 1);
  for (int waited = 0; room->arrived < room->expected && waited < PATIENCE_MILLISECONDS; waited++)
    usleep(1000);
  if (worker) usleep(2000); /* long enough for the caller to fall asleep */

  sigset_t mask;
  pthread_sigmask(SIG_SETMASK, NULL, &mask);
  struct attendee *self = &room->workers[worker];
  self->visits++;
  self->met_all = room->arrived == room->expected;
  self->blocks_signals = sigismember(&mask, SIGINT) && sigismember(&mask, SIGTERM);
  self->thread = pthread_self();
}

static void hold_meeting(etude_threads *pool, meeting *room) {
  *room = (meeting){.expected = etude_threads_count(pool)};
  etude_threads_run(pool, room->expected, attend, room);
  for (int worker = 0; worker < room->expected; worker++) {
    assert_int_equal(room->workers[worker].visits, 1);
    assert_true(room->workers[worker].met_all);
  }
}

static int count_threads(void) {
  DIR *tasks = opendir("/proc/self/task");
  if (!tasks) return -1;
  int count = 0;
  for (const struct dirent *entry = readdir(tasks); entry; entry = readdir(tasks))
    count += entry->d_name[0] != '.';
  closedir(tasks);
  return count;
}

static void starts_workers_only_for_a_job_of_several_parts(void **state) {
  (void)state;
  const int before = count_threads();
  etude_threads *pool = open_pool(4);
  expect_each_part_once(pool, 0, 1);
  expect_each_part_once(pool, 1, 1);
  assert_int_equal(count_threads(), before);
  expect_each_part_once(pool, 2, 4);
  assert_true(count_threads() >= before + 3); /* a sanitizer may add one of its own */
  etude_threads_close(pool);
}

static void does_each_part_once(void **state) {
  (void)state;
  for (int threads = 1; threads <= 4; threads++) {
    etude_threads *pool = open_pool(threads);
    for (int parts = 0; parts <= 9; parts++) expect_each_part_once(pool, parts, threads);
    expect_each_part_once(pool, MOST_PARTS, threads);
    etude_threads_close(pool);
  }
}

static void keeps_many_short_jobs_apart(void **state) {
  (void)state;
  etude_threads *pool = open_pool(3);
  for (int job = 0; job < 50000; job++) expect_each_part_once(pool, 2 + job % 7, 3);
  etude_threads_close(pool);
}

static int64_t processor_time(pthread_t thread) {
  clockid_t clock = 0;
  struct timespec used;
  assert_int_equal(pthread_getcpuclockid(thread, &clock), 0);
  assert_int_equal(clock_gettime(clock, &used), 0);
  return (int64_t)used.tv_sec * 1000000000 + used.tv_nsec;
}

static bool comes_to_rest(pthread_t thread) {
  enum { REST_MILLISECONDS = 50 };
  for (int waited = 0; waited < PATIENCE_MILLISECONDS; waited += REST_MILLISECONDS) {
    const int64_t before = processor_time(thread);
    usleep(REST_MILLISECONDS * 1000);
    if (processor_time(thread) == before) return true;
  }
  return false;
}

static void sleeps_when_idle_and_wakes_for_work(void **state) {
  (void)state;
  etude_threads *pool = open_pool(3);
  meeting room;
  for (int round = 0; round < 3; round++) {
    hold_meeting(pool, &room);
    assert_true(comes_to_rest(room.workers[1].thread));
    assert_true(comes_to_rest(room.workers[2].thread));
  }
  etude_threads_close(pool);
}

static void loses_no_wakeup_while_falling_asleep(void **state) {
  (void)state;
  etude_threads *pool = open_pool(2);
  meeting room;
  for (unsigned pause = 0; pause < 300; pause += 3) {
    hold_meeting(pool, &room);
    usleep(pause);
  }
  etude_threads_close(pool);
}

static void works_with_more_threads_than_cores(void **state) {
  (void)state;
  cpu_set_t allowed;
  cpu_set_t one;
  assert_int_equal(sched_getaffinity(0, sizeof allowed, &allowed), 0);
  CPU_ZERO(&one);
  CPU_SET((size_t)sched_getcpu(), &one);
  assert_int_equal(sched_setaffinity(0, sizeof one, &one), 0);
  assert_int_equal(etude_usable_cores(), 1);

  etude_threads *pool = open_pool(16);
  meeting room;
  hold_meeting(pool, &room);
  for (int job = 0; job < 200; job++) expect_each_part_once(pool, 64, 16);
  etude_threads_close(pool);
  assert_int_equal(sched_setaffinity(0, sizeof allowed, &allowed), 0);
  assert_in_range(etude_usable_cores(), 1, CPU_COUNT(&allowed));
}

static void leaves_signals_to_the_caller(void **state) {
  (void)state;
  sigset_t none;
  sigemptyset(&none);
  pthread_sigmask(SIG_SETMASK, &none, NULL);
  etude_threads *pool = open_pool(2);
  meeting room;
  hold_meeting(pool, &room);
  assert_true(pthread_equal(room.workers[0].thread, pthread_self()));
  assert_false(room.workers[0].blocks_signals);
  assert_true(room.workers[1].blocks_signals);
  etude_threads_close(pool);
}

static void does_the_work_itself_if_no_thread_can_start(void **state) {
  (void)state;
  pthread_attr_t usual;
  pthread_attr_t impossible;
  assert_int_equal(pthread_getattr_default_np(&usual), 0);
  assert_int_equal(pthread_attr_init(&impossible), 0);
  assert_int_equal(pthread_attr_setstacksize(&impossible, (size_t)1 << 62), 0);
  assert_int_equal(pthread_setattr_default_np(&impossible), 0);

  etude_threads *pool = open_pool(4);
  expect_each_part_once(pool, MOST_PARTS, 1);
  etude_threads_close(pool);
  assert_int_equal(pthread_setattr_default_np(&usual), 0);
  pthread_attr_destroy(&usual);
  pthread_attr_destroy(&impossible);
}

static void refuses_what_it_cannot_open(void **state) {
  (void)state;
  counts seen = {0};
  const etude_allocator allocator = counting_allocator(&seen);
  etude_error error;
  etude_threads *pool = NULL;
  assert_int_equal(etude_threads_open(&allocator, &error, 0, &pool), ETUDE_ERR_ARGUMENT);
  assert_int_equal(etude_threads_open(&allocator, &error, 1025, &pool), ETUDE_ERR_ARGUMENT);
  assert_non_null(strstr(error.message, "from 1 to 1024, but it is 1025"));
  seen.refuse = true;
  assert_int_equal(etude_threads_open(&allocator, &error, 2, &pool), ETUDE_ERR_MEMORY);
  assert_null(pool);
  etude_threads_close(pool);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(starts_workers_only_for_a_job_of_several_parts),
      cmocka_unit_test(does_each_part_once),
      cmocka_unit_test(keeps_many_short_jobs_apart),
      cmocka_unit_test(sleeps_when_idle_and_wakes_for_work),
      cmocka_unit_test(loses_no_wakeup_while_falling_asleep),
      cmocka_unit_test(works_with_more_threads_than_cores),
      cmocka_unit_test(leaves_signals_to_the_caller),
      cmocka_unit_test(does_the_work_itself_if_no_thread_can_start),
      cmocka_unit_test(refuses_what_it_cannot_open),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "formats/background.h"

#include <math.h>
#include <signal.h>
#include <stdint.h>

enum { LONGEST_WAIT_SECONDS = 1000000000, NANOSECONDS = 1000000000 };

bool etude_start_background(pthread_t *thread, void *(*run)(void *), void *argument) {
  sigset_t all;
  sigset_t previous;
  (void)sigfillset(&all);
  (void)pthread_sigmask(SIG_SETMASK, &all, &previous); /* the new thread inherits it */
  const bool started = pthread_create(thread, NULL, run, argument) == 0;
  (void)pthread_sigmask(SIG_SETMASK, &previous, NULL);
  return started;
}

void etude_init_timed_condition(pthread_cond_t *condition) {
  pthread_condattr_t monotonic;
  (void)pthread_condattr_init(&monotonic);
  (void)pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
  (void)pthread_cond_init(condition, &monotonic);
  (void)pthread_condattr_destroy(&monotonic);
}

double etude_monotonic_seconds(void) {
  const struct timespec now = etude_deadline_after(0);
  return (double)now.tv_sec + (double)now.tv_nsec / NANOSECONDS;
}

struct timespec etude_deadline_after(double seconds) {
  struct timespec now;
  (void)clock_gettime(CLOCK_MONOTONIC, &now);
  const double bounded = fmin(fmax(seconds, 0), LONGEST_WAIT_SECONDS);
  const int64_t ahead = now.tv_nsec + (int64_t)(bounded * NANOSECONDS);
  return (struct timespec){now.tv_sec + ahead / NANOSECONDS, ahead % NANOSECONDS};
}

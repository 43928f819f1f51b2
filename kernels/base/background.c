#include "base/background.h"

#include <math.h>
#include <signal.h>

enum { LONGEST_WAIT_SECONDS = 1000000000 };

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

struct timespec etude_deadline_after(double seconds) {
  const double bounded = fmin(fmax(seconds, 0), LONGEST_WAIT_SECONDS);
  const int64_t end = etude_nanoseconds_now() + (int64_t)(bounded * ETUDE_NANOSECONDS_A_SECOND);
  return (struct timespec){end / ETUDE_NANOSECONDS_A_SECOND, end % ETUDE_NANOSECONDS_A_SECOND};
}

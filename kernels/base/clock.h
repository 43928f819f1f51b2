/* The clock for durations and deadlines, which setting the date does not move. It is all inline, so
 * that the command can read it too, even in a signal handler. */
#ifndef ETUDE_BASE_CLOCK_H
#define ETUDE_BASE_CLOCK_H

#include <sched.h>
#include <stdint.h>
#include <time.h>

enum { ETUDE_NANOSECONDS_A_SECOND = 1000000000 };

static inline int64_t etude_nanoseconds_now(void) {
  struct timespec now = {0};
  (void)clock_gettime(CLOCK_MONOTONIC, &now);
  return (int64_t)now.tv_sec * ETUDE_NANOSECONDS_A_SECOND + now.tv_nsec;
}

static inline double etude_seconds_now(void) {
  return (double)etude_nanoseconds_now() / ETUDE_NANOSECONDS_A_SECOND;
}

static inline void etude_nap(void) {
  enum { NAP_NANOSECONDS = 200000 };
  (void)nanosleep(&(struct timespec){.tv_nsec = NAP_NANOSECONDS}, NULL);
}

/** Comes between two polls. A short wait only yields, so that it ends as soon as it can. A long one
 *  naps, so that it leaves the core to others. */
static inline void etude_pause_polling(double seconds_waited) {
  const double before_napping = 0.05;
  if (seconds_waited > before_napping)
    etude_nap();
  else
    (void)sched_yield();
}

#endif

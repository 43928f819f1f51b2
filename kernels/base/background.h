/* What all of our threads share: how they start, and the deadlines of waits for them. */
#ifndef ETUDE_BASE_BACKGROUND_H
#define ETUDE_BASE_BACKGROUND_H

#include "base/clock.h"

#include <pthread.h>
#include <stdbool.h>

/** Starts a thread that gets no signals, since those are for the host's own threads. So a write
 *  past the limit on a file's size is an error there, and not SIGXFSZ. */
bool etude_start_background(pthread_t *thread, void *(*run)(void *), void *argument);

/** Makes a condition whose timed waits take an etude_deadline_after. */
void etude_init_timed_condition(pthread_cond_t *condition);

/** Takes any number: what is negative or NaN counts as 0, and infinity as about 30 years. */
struct timespec etude_deadline_after(double seconds);

#endif

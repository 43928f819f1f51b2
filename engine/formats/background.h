/* What the threads that write and fetch files share: how they start, and their deadlines. */
#ifndef ETUDE_FORMATS_BACKGROUND_H
#define ETUDE_FORMATS_BACKGROUND_H

#include <pthread.h>
#include <stdbool.h>
#include <time.h>

/** Starts a thread that gets no signals, since those are for the host's own threads. So a write
 *  past the limit on a file's size is an error there, and not SIGXFSZ. */
bool etude_start_background(pthread_t *thread, void *(*run)(void *), void *argument);

/** Makes a condition whose timed waits take an etude_deadline_after. */
void etude_init_timed_condition(pthread_cond_t *condition);

/** Both on a clock that setting the date does not move. */
double etude_monotonic_seconds(void);
struct timespec etude_deadline_after(double seconds);

#endif

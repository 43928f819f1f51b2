/* The one pool of compute threads. */
#ifndef ETUDE_BASE_THREADS_H
#define ETUDE_BASE_THREADS_H

#include "base/allocator.h"
#include "base/status.h"

#include <stdint.h>

enum { ETUDE_MAX_THREADS = 1024 };

typedef struct etude_threads etude_threads;

/** Does part `index` of a job. `worker` is below the pool's size; 0 is the calling thread. */
typedef void etude_part(void *job, int64_t index, int worker);

/** The cores that this process may use, by its affinity and its container's quota. */
int etude_usable_cores(void);

/** Equal for processes whose affinity is the same. */
uint64_t etude_affinity_hash(void);

/** `count` includes the caller. The others start with the first job that needs them. */
etude_status etude_threads_open(const etude_allocator *allocator, etude_error *error, int count,
                                etude_threads **out);

/** Joins the threads. Accepts NULL. */
void etude_threads_close(etude_threads *threads);

int etude_threads_count(const etude_threads *threads);

/** Does parts 0 to `parts` - 1, each once, and returns when all are done. Which worker takes which
 *  part varies, so results must not depend on it. Jobs do not nest. */
void etude_threads_run(etude_threads *threads, int64_t parts, etude_part *part, void *job);

#endif

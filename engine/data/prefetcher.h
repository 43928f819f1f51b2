/* Reads the batches of an epoch ahead, on background threads, into a bounded ring of host buffers.
 * They arrive in order, with the same bits whatever the number of threads. */
#ifndef ETUDE_DATA_PREFETCHER_H
#define ETUDE_DATA_PREFETCHER_H

#include "base/allocator.h"
#include "data/source.h"

enum { ETUDE_MAX_LOADER_THREADS = 256 };

typedef struct etude_prefetcher etude_prefetcher;

typedef struct etude_prefetch_options {
  int64_t first_batch;
  int threads;            /* with 0, each batch is read when it is asked for */
  double timeout_seconds; /* how long to wait for the threads to deliver a batch */
} etude_prefetch_options;

/** Field f lies as etude_field_batch says. */
typedef struct etude_host_batch {
  int64_t rows;
  void *fields[ETUDE_MAX_FIELDS];
  void *whole; /* in their place, what the source's make_batch has made */
} etude_host_batch;

/** Retains the source. The caller owns *out, and uses it from one thread at a time. */
etude_status etude_prefetcher_open(const etude_allocator *allocator, etude_error *error,
                                   etude_source *source, const etude_epoch *epoch,
                                   const etude_prefetch_options *options, etude_prefetcher **out);

/** Lends the next batch until the next call; *out is NULL after the last one. A sample that cannot
 *  be read fails its own batch, in its turn, and every call after that. */
etude_status etude_prefetcher_next(etude_prefetcher *prefetcher, etude_error *error,
                                   const etude_host_batch **out);

/** Waits until the next batch is ready, but no longer than that, and says whether it is. It ends
 *  the loan of the last one. */
bool etude_prefetcher_wait(etude_prefetcher *prefetcher, double seconds);

/** Joins the threads, each of which first finishes the sample that it is reading. Accepts NULL. */
void etude_prefetcher_close(etude_prefetcher *prefetcher);

#endif

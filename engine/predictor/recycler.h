/* An allocator that keeps what is released, so that work which repeats takes nothing new. */
#ifndef ETUDE_PREDICTOR_RECYCLER_H
#define ETUDE_PREDICTOR_RECYCLER_H

#include "base/allocator.h"

#include <pthread.h>

enum { ETUDE_RECYCLED_SIZES = 64 };

typedef struct etude_recycler {
  etude_allocator source;
  size_t alignment;
  pthread_mutex_t lock;              /* for the compute threads of one call */
  void *spare[ETUDE_RECYCLED_SIZES]; /* by powers of two; each block points to the next */
} etude_recycler;

/** The result borrows the recycler. Blocks with a wider alignment than this pass straight through.
 */
etude_allocator etude_recycler_open(etude_recycler *self, const etude_allocator *source,
                                    size_t alignment);

/** Every block must have been released. */
void etude_recycler_close(etude_recycler *self);

#endif

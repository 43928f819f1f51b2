/* The trainer's end of a queue of samples. */
#ifndef ETUDE_API_QUEUE_H
#define ETUDE_API_QUEUE_H

#include "api/fields.h"
#include "api/ring.h"

#include <semaphore.h>

struct etude_queue {
  etude_allocator allocator;
  atomic_int references;
  etude_host_fields fields;
  size_t width; /* the floats of one sample */
  etude_overflow overflow;
  etude_ring ring;
  atomic_int_least64_t pushed, dropped, refused;

  atomic_bool is_awaited;
  sem_t bell;
};

/** The caller owns *out. */
etude_status etude_queue_open(etude_context *ctx, const etude_queue_options *options,
                              etude_queue **out);

etude_queue *etude_queue_retain(etude_queue *queue);

/* To sleep without missing a sample: ask to be woken, look once more, and only then sleep. */

void etude_queue_ask_to_be_woken(etude_queue *queue);
void etude_queue_sleep(etude_queue *queue);

/** Ends a sleep, or the next one. Any thread. */
void etude_queue_wake(etude_queue *queue);

#endif

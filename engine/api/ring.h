/* A bounded queue of items of one size, which any threads may put to and take from without a lock.
 * It is Dmitry Vyukov's design: each slot has a number that says whose turn it is. */
#ifndef ETUDE_API_RING_H
#define ETUDE_API_RING_H

#include "base/allocator.h"

#include <stdatomic.h>

typedef struct etude_ring {
  size_t capacity, item_bytes;
  char *items;
  atomic_uint_least64_t *turns;
  atomic_uint_least64_t put, taken;
} etude_ring;

/** False if there is no memory. Close it either way. */
bool etude_ring_open(etude_ring *ring, const etude_allocator *allocator, size_t capacity,
                     size_t item_bytes);
void etude_ring_close(etude_ring *ring, const etude_allocator *allocator);

/** Neither waits, so each also fails while another thread is still at the slot that is next. */
bool etude_ring_put(etude_ring *ring, const void *item);

/** With NULL, drops the item. */
bool etude_ring_take(etude_ring *ring, void *item);

#endif

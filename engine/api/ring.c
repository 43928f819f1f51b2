#include "api/ring.h"

#include <string.h>

enum { PUTTING, TAKING, TURNS_IN_A_LAP };

bool etude_ring_open(etude_ring *ring, const etude_allocator *allocator, size_t capacity,
                     size_t item_bytes) {
  *ring = (etude_ring){.capacity = capacity, .item_bytes = item_bytes};
  ring->items = etude_allocate(allocator, capacity, item_bytes);
  ring->turns = etude_allocate(allocator, capacity, sizeof *ring->turns);
  return ring->items && ring->turns;
}

void etude_ring_close(etude_ring *ring, const etude_allocator *allocator) {
  etude_free(allocator, ring->items);
  etude_free(allocator, (void *)ring->turns);
}

/* Wins the next slot on one side, if it is that side's turn there. */
static bool claim(etude_ring *ring, atomic_uint_least64_t *count, int side, size_t *slot) {
  uint64_t position = atomic_load(count);
  for (;;) {
    *slot = position % ring->capacity;
    const uint64_t wanted = position / ring->capacity * TURNS_IN_A_LAP + (uint64_t)side;
    const uint64_t turn = atomic_load(&ring->turns[*slot]);
    if (turn < wanted) return false;
    if (turn > wanted)
      position = atomic_load(count);
    else if (atomic_compare_exchange_weak(count, &position, position + 1))
      return true;
  }
}

bool etude_ring_put(etude_ring *ring, const void *item) {
  size_t slot = 0;
  if (!claim(ring, &ring->put, PUTTING, &slot)) return false;
  memcpy(ring->items + slot * ring->item_bytes, item, ring->item_bytes);
  atomic_fetch_add(&ring->turns[slot], 1);
  return true;
}

bool etude_ring_take(etude_ring *ring, void *item) {
  size_t slot = 0;
  if (!claim(ring, &ring->taken, TAKING, &slot)) return false;
  if (item) memcpy(item, ring->items + slot * ring->item_bytes, ring->item_bytes);
  atomic_fetch_add(&ring->turns[slot], 1);
  return true;
}

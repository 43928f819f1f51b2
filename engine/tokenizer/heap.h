/* A binary heap that gives its least entry first. */
#ifndef ETUDE_TOKENIZER_HEAP_H
#define ETUDE_TOKENIZER_HEAP_H

#include "base/allocator.h"

#include <stdint.h>

typedef struct etude_heap_entry {
  int64_t key;
  int64_t tie; /* orders equal keys */
} etude_heap_entry;

typedef ETUDE_LIST(etude_heap_entry) etude_heap;

static inline bool etude_heap_precedes(etude_heap_entry a, etude_heap_entry b) {
  return a.key != b.key ? a.key < b.key : a.tie < b.tie;
}

static inline bool etude_heap_push(const etude_allocator *allocator, etude_heap *heap,
                                   etude_heap_entry entry) {
  if (!ETUDE_RESERVE(allocator, heap, 1)) return false;
  size_t at = heap->count++;
  for (; at > 0 && etude_heap_precedes(entry, heap->items[(at - 1) / 2]); at = (at - 1) / 2)
    heap->items[at] = heap->items[(at - 1) / 2];
  heap->items[at] = entry;
  return true;
}

/** The heap must not be empty. */
static inline etude_heap_entry etude_heap_pop(etude_heap *heap) {
  etude_heap_entry *items = heap->items;
  const etude_heap_entry least = items[0];
  const etude_heap_entry last = items[--heap->count];
  size_t at = 0;
  for (size_t child = 1; child < heap->count; child = 2 * at + 1) {
    if (child + 1 < heap->count && etude_heap_precedes(items[child + 1], items[child])) child++;
    if (!etude_heap_precedes(items[child], last)) break;
    items[at] = items[child];
    at = child;
  }
  items[at] = last;
  return least;
}

#endif

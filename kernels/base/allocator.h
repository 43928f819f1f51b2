/* Host memory. All of ours goes through an allocator, so that a host can supply or cap it. */
#ifndef ETUDE_BASE_ALLOCATOR_H
#define ETUDE_BASE_ALLOCATOR_H

#include "include/etude/types.h"

extern const etude_allocator etude_system_allocator;

/** Returns `count` zeroed items, or NULL if they do not fit. A count of 0 succeeds. */
void *etude_allocate(const etude_allocator *allocator, size_t count, size_t item_bytes);

/** Returns uninitialised memory, or NULL. */
void *etude_allocate_aligned(const etude_allocator *allocator, size_t bytes, size_t alignment);

/** Accepts NULL. */
void etude_free(const etude_allocator *allocator, void *memory);

/** A growable array. All zero is the empty list. */
#define ETUDE_LIST(type)                                                                           \
  struct {                                                                                         \
    type *items; /* NOLINT(bugprone-macro-parentheses): a type cannot be parenthesised */          \
    size_t count, capacity;                                                                        \
  }

/** Makes room for `extra` more items. On false the list is unchanged. */
#define ETUDE_RESERVE(allocator, list, extra)                                                      \
  ((list)->capacity - (list)->count >= (size_t)(extra) ||                                          \
   etude_grow((allocator), &(list)->items, &(list)->capacity, (list)->count + (size_t)(extra),     \
              sizeof(__typeof__(*(list)->items))))

bool etude_grow(const etude_allocator *allocator, void *items_address, size_t *capacity,
                size_t needed, size_t item_bytes);

static inline size_t etude_round_up(size_t value, size_t multiple) {
  return (value + multiple - 1) / multiple * multiple;
}

#endif

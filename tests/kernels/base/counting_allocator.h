/* An allocator that remembers what it was asked, and can refuse. */
#ifndef ETUDE_TESTS_COUNTING_ALLOCATOR_H
#define ETUDE_TESTS_COUNTING_ALLOCATOR_H

#include "base/allocator.h"

typedef struct counts {
  int live;
  size_t last_bytes, last_alignment;
  bool refuse;
} counts;

static inline void *counted_allocate(void *user, size_t bytes, size_t alignment) {
  counts *seen = user;
  seen->last_bytes = bytes;
  seen->last_alignment = alignment;
  if (seen->refuse) return NULL;
  seen->live++;
  return etude_system_allocator.allocate(NULL, bytes, alignment);
}

static inline void counted_release(void *user, void *memory) {
  counts *seen = user;
  seen->live--;
  etude_system_allocator.release(NULL, memory);
}

static inline etude_allocator counting_allocator(counts *seen) {
  return (etude_allocator){counted_allocate, counted_release, seen};
}

#endif

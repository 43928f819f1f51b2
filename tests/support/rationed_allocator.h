/* An allocator that runs out after a number of requests, and counts what is not given back. */
#ifndef ETUDE_TESTS_RATIONED_ALLOCATOR_H
#define ETUDE_TESTS_RATIONED_ALLOCATOR_H

#include "base/allocator.h"

typedef struct ration {
  int left, live;
} ration;

static inline void *allocate_ration(void *user, size_t bytes, size_t alignment) {
  ration *memory = user;
  if (memory->left-- <= 0) return NULL;
  memory->live++;
  return etude_system_allocator.allocate(NULL, bytes, alignment);
}

static inline void release_ration(void *user, void *block) {
  ((ration *)user)->live--;
  etude_system_allocator.release(NULL, block);
}

static inline etude_allocator rationed_allocator(ration *memory) {
  return (etude_allocator){allocate_ration, release_ration, memory};
}

#endif

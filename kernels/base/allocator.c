#include "base/allocator.h"

#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

static void *system_allocate(void *user, size_t bytes, size_t alignment) {
  (void)user;
  if (alignment <= alignof(max_align_t)) return malloc(bytes);
  void *memory = NULL;
  return posix_memalign(&memory, alignment, bytes) == 0 ? memory : NULL;
}

static void system_release(void *user, void *memory) {
  (void)user;
  free(memory);
}

const etude_allocator etude_system_allocator = {system_allocate, system_release, NULL};

void *etude_allocate_aligned(const etude_allocator *allocator, size_t bytes, size_t alignment) {
  return allocator->allocate(allocator->user, bytes ? bytes : 1, alignment);
}

void *etude_allocate(const etude_allocator *allocator, size_t count, size_t item_bytes) {
  size_t bytes = 0;
  if (__builtin_mul_overflow(count, item_bytes, &bytes)) return NULL;
  void *memory = etude_allocate_aligned(allocator, bytes, alignof(max_align_t));
  if (memory) memset(memory, 0, bytes);
  return memory;
}

void etude_free(const etude_allocator *allocator, void *memory) {
  if (memory) allocator->release(allocator->user, memory);
}

bool etude_grow(const etude_allocator *allocator, void *items_address, size_t *capacity,
                size_t needed, size_t item_bytes) {
  const size_t doubled = *capacity ? 2 * *capacity : 8;
  const size_t count = needed > doubled ? needed : doubled;
  void *grown = etude_allocate(allocator, count, item_bytes);
  if (!grown) return false;

  /* The list's pointer has another type than void *, so it is moved as bytes. */
  void *items = NULL;
  memcpy(&items, items_address, sizeof items);
  if (items) memcpy(grown, items, *capacity * item_bytes);
  etude_free(allocator, items);
  memcpy(items_address, &grown, sizeof grown);
  *capacity = count;
  return true;
}

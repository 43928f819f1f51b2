#include "base/budget.h"

#include "base/tagged.h"

#include <stdatomic.h>

typedef struct budget {
  etude_allocator source;
  size_t limit;
  atomic_size_t used; /* with its own size, until it is let go */
} budget;

static void refund(budget *self, size_t bytes) {
  if (atomic_fetch_sub(&self->used, bytes) != bytes) return;
  const etude_allocator source = self->source;
  etude_free(&source, self);
}

static void *allocate(void *user, size_t bytes, size_t alignment) {
  budget *self = user;
  if (bytes > self->limit) return NULL;
  const size_t cost = bytes + etude_tag_padding(alignment);
  size_t used = atomic_load(&self->used);
  do {
    if (used + cost > self->limit) return NULL;
  } while (!atomic_compare_exchange_weak(&self->used, &used, used + cost));

  void *memory = etude_tagged_allocate(&self->source, bytes, alignment);
  if (!memory) refund(self, cost);
  return memory;
}

static void release(void *user, void *memory) {
  budget *self = user;
  const etude_tag tag = etude_tag_of(memory);
  etude_tagged_free(&self->source, memory);
  refund(self, tag.bytes + tag.padding);
}

bool etude_budget_open(const etude_allocator *source, size_t limit, etude_allocator *out) {
  *out = *source;
  if (!limit) return true;
  budget *self = etude_allocate(source, 1, sizeof *self);
  if (!self) return false;
  *self = (budget){*source, limit < PTRDIFF_MAX / 2 ? limit : PTRDIFF_MAX / 2, sizeof *self};
  *out = (etude_allocator){allocate, release, self};
  return true;
}

void etude_budget_let_go(const etude_allocator *allocator) {
  if (allocator->allocate == allocate) refund(allocator->user, sizeof(budget));
}

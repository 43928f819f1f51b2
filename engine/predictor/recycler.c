#include "predictor/recycler.h"

#include "base/tagged.h"

enum { LEAST_POWER = 4 };

static int power_for(size_t bytes) {
  int power = LEAST_POWER;
  while (((size_t)1 << power) < bytes) power++;
  return power;
}

static void *allocate(void *user, size_t bytes, size_t alignment) {
  etude_recycler *self = user;
  if (alignment > self->alignment) return etude_tagged_allocate(&self->source, bytes, alignment);
  if (bytes > PTRDIFF_MAX) return NULL;

  const int power = power_for(bytes);
  (void)pthread_mutex_lock(&self->lock);
  void **block = self->spare[power];
  if (block) self->spare[power] = *block;
  (void)pthread_mutex_unlock(&self->lock);
  return block ? (void *)block
               : etude_tagged_allocate(&self->source, (size_t)1 << power, self->alignment);
}

static void release(void *user, void *memory) {
  etude_recycler *self = user;
  const etude_tag tag = etude_tag_of(memory);
  if (tag.padding > self->alignment) {
    etude_tagged_free(&self->source, memory);
    return;
  }
  void **spare = &self->spare[power_for(tag.bytes)];
  (void)pthread_mutex_lock(&self->lock);
  *(void **)memory = *spare;
  *spare = memory;
  (void)pthread_mutex_unlock(&self->lock);
}

etude_allocator etude_recycler_open(etude_recycler *self, const etude_allocator *source,
                                    size_t alignment) {
  *self = (etude_recycler){.source = *source, .alignment = etude_tag_padding(alignment)};
  (void)pthread_mutex_init(&self->lock, NULL);
  return (etude_allocator){allocate, release, self};
}

void etude_recycler_close(etude_recycler *self) {
  for (int power = 0; power < ETUDE_RECYCLED_SIZES; power++) {
    for (void **block = self->spare[power], **next = NULL; block; block = next) {
      next = *block;
      etude_tagged_free(&self->source, (void *)block);
    }
  }
  (void)pthread_mutex_destroy(&self->lock);
}

/* Blocks that remember their size, for allocators that are built on another. */
#ifndef ETUDE_BASE_TAGGED_H
#define ETUDE_BASE_TAGGED_H

#include "base/allocator.h"

typedef struct etude_tag {
  size_t bytes;   /* that were asked for */
  size_t padding; /* before them, with this tag at its end */
} etude_tag;

/** An alignment past a page is only ever advice, and is cut to one so that little is wasted. */
size_t etude_tag_padding(size_t alignment);

void *etude_tagged_allocate(const etude_allocator *source, size_t bytes, size_t alignment);
void etude_tagged_free(const etude_allocator *source, void *memory);

static inline etude_tag etude_tag_of(const void *memory) {
  return ((const etude_tag *)memory)[-1];
}

#endif

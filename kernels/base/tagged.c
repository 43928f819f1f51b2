#include "base/tagged.h"

enum { PAGE_BYTES = 4096 };

size_t etude_tag_padding(size_t alignment) {
  if (alignment < sizeof(etude_tag)) return sizeof(etude_tag);
  return alignment < PAGE_BYTES ? alignment : PAGE_BYTES;
}

void *etude_tagged_allocate(const etude_allocator *source, size_t bytes, size_t alignment) {
  const size_t padding = etude_tag_padding(alignment);
  char *block =
      bytes < PTRDIFF_MAX ? etude_allocate_aligned(source, padding + bytes, padding) : NULL;
  if (!block) return NULL;
  etude_tag *memory = (etude_tag *)(void *)(block + padding);
  memory[-1] = (etude_tag){bytes, padding};
  return memory;
}

void etude_tagged_free(const etude_allocator *source, void *memory) {
  etude_free(source, (char *)memory - etude_tag_of(memory).padding);
}

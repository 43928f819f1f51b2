#include "data/scratch.h"

/* It links a block to the one before, and keeps the rest aligned. */
enum { HEADER_BYTES = ETUDE_SCRATCH_ALIGNMENT };

void *etude_scratch_take(etude_scratch *scratch, size_t bytes) {
  void **block = etude_allocate_aligned(scratch->allocator, HEADER_BYTES + bytes, HEADER_BYTES);
  if (!block) {
    etude_explain(scratch->error, "out of memory for %zu bytes of data", bytes);
    return NULL;
  }
  *block = scratch->newest;
  scratch->newest = block;
  return (char *)block + HEADER_BYTES;
}

void etude_scratch_release(etude_scratch *scratch) {
  while (scratch->newest) {
    void **block = scratch->newest;
    scratch->newest = *block;
    etude_free(scratch->allocator, block);
  }
}

#include "formats/content_hash.h"

#include "base/random.h"
#include "formats/input_file.h"

#include <string.h>

enum { BLOCK_BYTES = 1 << 18 };

uint64_t etude_hash_content(uint64_t hash, const void *data, size_t bytes) {
  const char *at = data;
  uint64_t word = 0;
  for (; bytes >= sizeof word; at += sizeof word, bytes -= sizeof word) {
    memcpy(&word, at, sizeof word);
    hash = etude_hash(hash, word);
  }
  if (!bytes) return hash;
  word = 0;
  memcpy(&word, at, bytes);
  return etude_hash(hash ^ bytes, word);
}

etude_status etude_hash_file(const etude_allocator *allocator, etude_error *error, const char *path,
                             uint64_t *out) {
  char *block = etude_allocate(allocator, BLOCK_BYTES, 1);
  if (!block) return etude_fail(error, ETUDE_ERR_MEMORY, "%s: out of memory to read it", path);
  etude_input_file *file = NULL;
  etude_status status = etude_input_file_open(allocator, error, path, &file);

  uint64_t hash = 0;
  uint64_t total = 0;
  for (size_t got = BLOCK_BYTES; !status && got == BLOCK_BYTES; total += got) {
    status = etude_input_file_read(file, block, BLOCK_BYTES, &got);
    if (!status) hash = etude_hash_content(hash, block, got);
  }
  if (!status) *out = etude_hash(hash, total);
  etude_input_file_close(file);
  etude_free(allocator, block);
  return status;
}

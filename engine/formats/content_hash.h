/* A 64-bit hash that tells changed or damaged data, but does not stand up to forgery.
 * Stored runs hold its results, so it must not change. */
#ifndef ETUDE_FORMATS_CONTENT_HASH_H
#define ETUDE_FORMATS_CONTENT_HASH_H

#include "base/allocator.h"
#include "base/status.h"

#include <stdint.h>

/** Extends `hash`. Parts give the hash of the whole if all but the last are multiples of 8 bytes.
 */
uint64_t etude_hash_content(uint64_t hash, const void *data, size_t bytes);

/** Hashes a file's length and contents, unpacked if it is gzipped. */
etude_status etude_hash_file(const etude_allocator *allocator, etude_error *error, const char *path,
                             uint64_t *out);

#endif

/* Tensor memory for the back ends that compute on the host. */
#ifndef ETUDE_BASE_HOST_MEMORY_H
#define ETUDE_BASE_HOST_MEMORY_H

#include "base/allocator.h"

/** Physical memory, or the container's limit if that is less. */
size_t etude_host_memory_bytes(void);

/** Returns memory aligned to 256 bytes, on huge pages if it is large enough, or NULL. */
void *etude_host_allocate(const etude_allocator *allocator, size_t bytes);

/** `bytes` is the size that was asked for. */
void etude_host_release(const etude_allocator *allocator, void *memory, size_t bytes);

#endif

/* Device memory starts as NaNs, and only queued work can touch it. */
#ifndef ETUDE_TESTS_GPU_DOUBLES_MEMORY_H
#define ETUDE_TESTS_GPU_DOUBLES_MEMORY_H

#include "gpu/doubles/doubles.h"

/** These abort unless the bytes lie within one allocation. */
void doubles_expect_device(const void *address, size_t bytes, size_t alignment, const char *what);
void doubles_expect_pinned(const void *address, size_t bytes);

/** As a library does with its workspace. */
void doubles_scribble(void *address, size_t bytes);

void doubles_unlock_memory(void);
void doubles_lock_memory(void);

#endif

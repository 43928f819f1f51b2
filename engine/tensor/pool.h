/* Device memory. What outlives a run of the tape is in the pool; the rest is in the arena. Both
 * keep their memory, so that a steady step takes none from the system. */
#ifndef ETUDE_TENSOR_POOL_H
#define ETUDE_TENSOR_POOL_H

#include "tensor/tensor.h"

enum { ETUDE_SIZE_CLASSES = 8 * 64 };

typedef struct etude_pool {
  ETUDE_LIST(void *) spare[ETUDE_SIZE_CLASSES];
  size_t live_bytes, spare_bytes;
  char *arena;
  size_t arena_bytes;
  uint64_t device_allocations;
} etude_pool;

/** Returns NULL if the device is full. */
void *etude_pool_take(etude_context *ctx, size_t bytes);

/** The next taker's work follows in the stream, so queued work may still use the block. */
void etude_pool_give_back(etude_context *ctx, void *address, size_t bytes);

/** Whether a block taken for one size serves the other. */
bool etude_pool_same_block(size_t bytes, size_t other_bytes);

/** Makes the arena at least this large. Its contents are lost. */
bool etude_pool_reserve_arena(etude_context *ctx, size_t bytes);

/** Returns the arena and all spare blocks to the device. Not while the tape runs. */
void etude_pool_trim(etude_context *ctx);

void etude_pool_close(etude_context *ctx);

typedef struct etude_size_text {
  char text[32];
} etude_size_text;

/** For messages: "512 MiB". */
etude_size_text etude_describe_bytes(double bytes);

#endif

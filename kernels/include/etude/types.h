/* The few types that every part of Etude shares. Their numbers never change. */
#ifndef ETUDE_TYPES_H
#define ETUDE_TYPES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define ETUDE_API extern "C" __attribute__((visibility("default")))
#else
#define ETUDE_API __attribute__((visibility("default")))
#endif

/** Later versions may add failures. */
typedef enum etude_status {
  ETUDE_OK,
  ETUDE_ERR_ARGUMENT, /* the caller asked for something impossible */
  ETUDE_ERR_MEMORY,
  ETUDE_ERR_SCRIPT, /* Lua code raised an error */
  ETUDE_ERR_DATA,   /* a file or a tensor holds values that cannot be right */
  ETUDE_ERR_IO,
  ETUDE_ERR_DEVICE, /* the hardware, a thread or a library under us failed */
  ETUDE_ERR_FULL,   /* a queue has no room */
  ETUDE_ERR_EMPTY,  /* there is nothing to take yet, such as samples or a snapshot */
  ETUDE_ERR_BUSY,   /* the context is training in the background */
  ETUDE_ERR_CANCELLED,
} etude_status;

/** Ordered so that mixing two types gives the later one, but for the two 16-bit floats. */
typedef enum etude_dtype {
  ETUDE_BOOL, /* one byte, 0 or 1 */
  ETUDE_UINT8,
  ETUDE_INT32,
  ETUDE_INT64,
  ETUDE_FLOAT16,
  ETUDE_BFLOAT16,
  ETUDE_FLOAT32,
  ETUDE_FLOAT64,
  ETUDE_DTYPE_COUNT,
} etude_dtype;

enum { ETUDE_MAX_RANK = 8 };

/** Both functions may be called from any thread. */
typedef struct etude_allocator {
  /** Returns NULL on failure. `alignment` is a power of two and `bytes` is never 0. */
  void *(*allocate)(void *user, size_t bytes, size_t alignment);
  void (*release)(void *user, void *memory);
  void *user;
} etude_allocator;

#endif

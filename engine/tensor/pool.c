#include "tensor/pool.h"

#include "tensor/context.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* Eight classes to each doubling waste at most an eighth of a block. */
enum { CLASS_BITS = 3, CLASS_STEPS = 1 << CLASS_BITS };

/* Shapes that keep changing leave blocks that nobody wants. Past this, they are given up. */
static const size_t SPARE_ALLOWANCE = (size_t)64 << 20;

static int class_of(size_t bytes) {
  const size_t last_unit = bytes ? (bytes - 1) / ETUDE_DEVICE_ALIGNMENT : 0;
  if (last_unit < CLASS_STEPS) return (int)last_unit;
  const int shift = 63 - __builtin_clzll(last_unit) - CLASS_BITS;
  return shift * CLASS_STEPS + (int)(last_unit >> shift);
}

static size_t class_bytes(int size_class) {
  const int shift = size_class < CLASS_STEPS ? 0 : size_class / CLASS_STEPS - 1;
  const int steps = size_class - shift * CLASS_STEPS + 1;
  return ((size_t)steps << shift) * ETUDE_DEVICE_ALIGNMENT;
}

bool etude_pool_same_block(size_t bytes, size_t other_bytes) {
  return class_of(bytes) == class_of(other_bytes);
}

static void release_spares(etude_context *ctx) {
  etude_pool *pool = &ctx->pool;
  for (int i = 0; i < ETUDE_SIZE_CLASSES; i++) {
    while (pool->spare[i].count) {
      void *address = pool->spare[i].items[--pool->spare[i].count];
      ctx->backend->functions->release(ctx->backend, address, class_bytes(i));
    }
  }
  pool->spare_bytes = 0;
}

static void *allocate(etude_context *ctx, size_t bytes) {
  etude_pool *pool = &ctx->pool;
  etude_backend *backend = ctx->backend;
  const size_t in_use = pool->live_bytes + pool->arena_bytes;

  /* A host promises more than it has and kills later, so the limit is kept here. */
  if (bytes > backend->memory_bytes || in_use > backend->memory_bytes - bytes) return NULL;
  const bool crowded = pool->spare_bytes > backend->memory_bytes - bytes - in_use;
  if (crowded || pool->spare_bytes > pool->live_bytes + SPARE_ALLOWANCE) release_spares(ctx);

  pool->device_allocations++;
  void *address = backend->functions->allocate(backend, bytes);
  if (address || !pool->spare_bytes) return address;
  release_spares(ctx);
  return backend->functions->allocate(backend, bytes);
}

void *etude_pool_take(etude_context *ctx, size_t bytes) {
  etude_pool *pool = &ctx->pool;
  const int size_class = class_of(bytes);
  void *address = NULL;
  if (pool->spare[size_class].count) {
    address = pool->spare[size_class].items[--pool->spare[size_class].count];
    pool->spare_bytes -= class_bytes(size_class);
  } else {
    address = allocate(ctx, class_bytes(size_class));
  }
  if (address) pool->live_bytes += class_bytes(size_class);
  return address;
}

/* With the lowest address last, which block is taken next does not depend on the order in which
 * they came back. So a repeated step finds the same addresses, and a GPU can replay it. */
static void insert_in_order(void **addresses, size_t count, void *address) {
  size_t place = 0;
  for (size_t end = count; place < end;) {
    const size_t middle = (place + end) / 2;
    if ((uintptr_t)addresses[middle] > (uintptr_t)address)
      place = middle + 1;
    else
      end = middle;
  }
  memmove((void *)&addresses[place + 1], (void *)&addresses[place],
          (count - place) * sizeof *addresses);
  addresses[place] = address;
}

void etude_pool_give_back(etude_context *ctx, void *address, size_t bytes) {
  etude_pool *pool = &ctx->pool;
  const int size_class = class_of(bytes);
  pool->live_bytes -= class_bytes(size_class);
  if (!ETUDE_RESERVE(&ctx->allocator, &pool->spare[size_class], 1)) {
    ctx->backend->functions->release(ctx->backend, address, class_bytes(size_class));
    return;
  }
  insert_in_order(pool->spare[size_class].items, pool->spare[size_class].count++, address);
  pool->spare_bytes += class_bytes(size_class);
}

static void release_arena(etude_context *ctx) {
  etude_pool *pool = &ctx->pool;
  if (pool->arena) ctx->backend->functions->release(ctx->backend, pool->arena, pool->arena_bytes);
  pool->arena = NULL;
  pool->arena_bytes = 0;
}

bool etude_pool_reserve_arena(etude_context *ctx, size_t bytes) {
  etude_pool *pool = &ctx->pool;
  if (pool->arena && bytes <= pool->arena_bytes) return true;
  release_arena(ctx);
  if (bytes > ctx->backend->memory_bytes) return false;

  const size_t rounded = class_bytes(class_of(bytes));
  pool->arena = allocate(ctx, rounded);
  if (pool->arena) pool->arena_bytes = rounded;
  return pool->arena != NULL;
}

void etude_pool_trim(etude_context *ctx) {
  release_arena(ctx);
  release_spares(ctx);
}

void etude_pool_close(etude_context *ctx) {
  etude_pool_trim(ctx);
  for (int i = 0; i < ETUDE_SIZE_CLASSES; i++)
    etude_free(&ctx->allocator, ctx->pool.spare[i].items);
  ctx->pool = (etude_pool){0};
}

etude_size_text etude_describe_bytes(double bytes) {
  static const char *const units[] = {"bytes", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  size_t unit = 0;
  for (; bytes >= 10240 && unit + 1 < ETUDE_COUNT_OF(units); unit++) bytes /= 1024;

  /* Whole numbers, so that no locale has a say. */
  etude_size_text size = {"over 10000 EiB"};
  if (bytes < 10240)
    (void)snprintf(size.text, sizeof size.text, "%" PRId64 " %s", (int64_t)llround(bytes),
                   units[unit]);
  return size;
}

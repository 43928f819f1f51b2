#include "tensor/plan_cache.h"

#include "tensor/context.h"

#include <string.h>
#include <time.h>

enum {
  MAX_PLANS = 256,
  MAX_TASKS = 1 << 14, /* over all plans but the newest; a task takes about 2 KB */
  ATTRIBUTE_WORDS = (sizeof(etude_attributes) + 7) / 8,
  NODE_WORDS = 1 + ATTRIBUTE_WORDS,
  OPERAND_WORDS = 1 + 2 * ETUDE_MAX_RANK,
};

struct etude_cached_plan {
  etude_cached_plan *older;
  etude_plan plan;
  size_t key_words;
  uint64_t key[];
};

static uint64_t *write_node(uint64_t *word, const etude_node *node) {
  *word++ = (uint64_t)node->op->kernel | (uint64_t)node->inputs << 16 |
            (uint64_t)node->outputs << 24 | (uint64_t)node->in_place << 32 |
            (uint64_t)node->op->can_fault << 33;
  word[ATTRIBUTE_WORDS - 1] = 0;
  memcpy(word, &node->attributes, sizeof node->attributes);
  return word + ATTRIBUTE_WORDS;
}

static uint64_t *write_operand(uint64_t *word, const etude_tape_operand *operand) {
  const etude_layout *layout = &operand->layout;
  *word++ =
      (uint32_t)operand->buffer | (uint64_t)layout->dtype << 32 | (uint64_t)layout->rank << 40;
  for (int axis = 0; axis < layout->rank; axis++) {
    *word++ = (uint64_t)layout->shape[axis];
    *word++ = (uint64_t)layout->strides[axis];
  }
  return word;
}

static bool write_key(etude_context *ctx) {
  const etude_tape *tape = &ctx->tape;
  etude_plan_cache *cache = &ctx->plans;
  cache->key.count = 0;
  const size_t most_words = 1 + NODE_WORDS * tape->nodes.count +
                            OPERAND_WORDS * tape->operands.count + tape->buffers.count;
  if (!ETUDE_RESERVE(&ctx->allocator, &cache->key, most_words)) return false;

  uint64_t *word = cache->key.items;
  *word++ = tape->nodes.count;
  for (size_t i = 0; i < tape->nodes.count; i++) word = write_node(word, &tape->nodes.items[i]);
  for (size_t i = 0; i < tape->operands.count; i++)
    word = write_operand(word, &tape->operands.items[i]);
  for (size_t i = 0; i < tape->buffers.count; i++) {
    const etude_storage *storage = tape->buffers.items[i];
    *word++ =
        storage->bytes << 2 | (size_t)etude_can_lend(storage) << 1 | etude_is_temporary(storage);
  }
  cache->key.count = (size_t)(word - cache->key.items);
  return true;
}

/* No hash: a loop finds its plan at the front, and other keys differ within a few words. */
static etude_cached_plan *take_out_match(etude_plan_cache *cache) {
  for (etude_cached_plan **link = &cache->newest; *link; link = &(*link)->older) {
    etude_cached_plan *entry = *link;
    if (entry->key_words != cache->key.count) continue;
    if (memcmp(entry->key, cache->key.items, entry->key_words * sizeof(uint64_t)) != 0) continue;
    *link = entry->older;
    return entry;
  }
  return NULL;
}

static void free_entry(etude_context *ctx, etude_cached_plan *entry) {
  etude_plan_discard(ctx, &entry->plan);
  etude_free(&ctx->allocator, entry);
}

static void evict_oldest(etude_context *ctx) {
  etude_cached_plan **link = &ctx->plans.newest;
  while ((*link)->older) link = &(*link)->older;
  ctx->plans.count--;
  ctx->plans.tasks -= (size_t)(*link)->plan.task_count;
  free_entry(ctx, *link);
  *link = NULL;
}

static etude_status build_entry(etude_context *ctx, etude_cached_plan **out) {
  etude_plan_cache *cache = &ctx->plans;
  while (cache->count >= MAX_PLANS || cache->tasks > MAX_TASKS) evict_oldest(ctx);

  const size_t key_bytes = cache->key.count * sizeof(uint64_t);
  etude_cached_plan *entry = etude_allocate(&ctx->allocator, 1, sizeof *entry + key_bytes);
  if (!entry) return etude_out_of_memory(ctx, "a plan");
  entry->key_words = cache->key.count;
  memcpy(entry->key, cache->key.items, key_bytes);

  const etude_status status = etude_plan_build(ctx, &entry->plan);
  if (status) {
    free_entry(ctx, entry);
    return status;
  }
  cache->built++;
  cache->count++;
  cache->tasks += (size_t)entry->plan.task_count;
  *out = entry;
  return ETUDE_OK;
}

/* The thread's own clock leaves out what other programs and the loaders take meanwhile. */
static double thread_seconds(void) {
  struct timespec now = {0};
  (void)clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

etude_status etude_plan_for_tape(etude_context *ctx, const etude_plan **out) {
  if (!write_key(ctx)) return etude_out_of_memory(ctx, "a plan");
  etude_cached_plan *entry = take_out_match(&ctx->plans);
  if (!entry) {
    const double start = thread_seconds();
    ETUDE_TRY(build_entry(ctx, &entry));
    ctx->plans.building_seconds += thread_seconds() - start;
  }
  entry->older = ctx->plans.newest;
  ctx->plans.newest = entry;
  *out = &entry->plan;
  return ETUDE_OK;
}

void etude_plan_cache_evict_all(etude_context *ctx) {
  while (ctx->plans.newest) evict_oldest(ctx);
}

void etude_plan_cache_clear(etude_context *ctx) {
  etude_plan_cache_evict_all(ctx);
  etude_free(&ctx->allocator, ctx->plans.key.items);
  ctx->plans = (etude_plan_cache){0};
}

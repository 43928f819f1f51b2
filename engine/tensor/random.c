#include "tensor/random.h"

#include "tensor/context.h"

enum { OUTSIDE_A_PLACE, INSIDE_A_PLACE };

uint64_t etude_hash_text(const char *text) {
  uint64_t hash = 0;
  for (; *text; text++) hash = etude_hash(hash, (unsigned char)*text);
  return hash;
}

void etude_random_seed(etude_context *ctx, uint64_t seed) {
  ctx->random.seed = seed;
  ctx->random.counter = 0;
}

etude_random_place etude_random_enter(etude_context *ctx, uint64_t key, int64_t first_row) {
  const etude_random_place outer = ctx->random.place;
  ctx->random.place = (etude_random_place){true, key, first_row, ctx->random.streams.count};
  return outer;
}

void etude_random_leave(etude_context *ctx, etude_random_place outer) {
  ctx->random.streams.count = ctx->random.place.first_stream;
  ctx->random.place = outer;
}

static uint64_t next_call(etude_context *ctx, uint64_t stream) {
  etude_random *random = &ctx->random;
  for (size_t i = random->place.first_stream; i < random->streams.count; i++)
    if (random->streams.items[i].name == stream) return random->streams.items[i].calls++;

  if (ETUDE_RESERVE(&ctx->allocator, &random->streams, 1))
    random->streams.items[random->streams.count++] = (etude_random_stream){stream, 1};
  else if (!etude_failed(ctx))
    etude_abandon(ctx, etude_out_of_memory(ctx, "a random stream"));
  return 0;
}

uint64_t etude_random_key(etude_context *ctx, uint64_t stream) {
  etude_random *random = &ctx->random;
  const uint64_t seed = etude_hash(0, random->seed);
  if (!random->place.entered)
    return etude_hash(etude_hash(seed, OUTSIDE_A_PLACE), random->counter++);

  const uint64_t place = etude_hash(etude_hash(seed, INSIDE_A_PLACE), random->place.key);
  return etude_hash(etude_hash(place, stream), next_call(ctx, stream));
}

uint64_t etude_random_first_element(const etude_context *ctx, const etude_layout *layout) {
  if (layout->rank == 0) return 0;
  uint64_t first = (uint64_t)ctx->random.place.first_row;
  for (int axis = 1; axis < layout->rank; axis++) first *= (uint64_t)layout->shape[axis];
  return first;
}

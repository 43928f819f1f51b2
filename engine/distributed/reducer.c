#include "distributed/reducer.h"

#include "distributed/shards.h"
#include "ops/ops.h"

#include <string.h>

enum {
  /* A gradient as large as this goes alone, and is not copied. */
  BUCKET_BYTES = 1 << 20,
  /* A whole gradient lives until its scatter has been waited for. */
  MOST_SCATTERS_UNDER_WAY = 2,
};

static const char OCCASION[] = "the sum of the gradients";

static const etude_reduced *member_of(const etude_reducer *self, const etude_bucket *bucket,
                                      size_t index) {
  return &self->members.items[bucket->first + index];
}

static bool has_room(const etude_reducer *self, const etude_tensor *parameter) {
  if (self->buckets.count == self->started) return false;
  const etude_bucket *last = &self->buckets.items[self->buckets.count - 1];
  return !last->is_scattered && last->bytes + etude_tensor_bytes(parameter) <= BUCKET_BYTES &&
         member_of(self, last, 0)->parameter->layout.dtype == parameter->layout.dtype;
}

etude_status etude_reducer_add(etude_reducer *self, etude_tensor *parameter) {
  etude_context *ctx = self->ctx;
  if (!self->pass) self->pass = ctx->backward_passes + 1;
  const bool is_scattered = self->settings.sharding && etude_can_shard(ctx, parameter);
  if (!parameter->requires_grad || parameter->reduced_in == self->pass) return ETUDE_OK;
  if (!is_scattered && !self->is_last) return ETUDE_OK;
  if (!ETUDE_RESERVE(&ctx->allocator, &self->members, 1) ||
      !ETUDE_RESERVE(&ctx->allocator, &self->had_gradient, 1) ||
      !ETUDE_RESERVE(&ctx->allocator, &self->buckets, 1))
    return etude_out_of_memory(ctx, "the buckets of gradients");

  if (is_scattered || !has_room(self, parameter))
    self->buckets.items[self->buckets.count++] =
        (etude_bucket){.first = self->members.count, .is_scattered = is_scattered};
  etude_bucket *bucket = &self->buckets.items[self->buckets.count - 1];
  bucket->count++;
  bucket->bytes += etude_tensor_bytes(parameter);

  etude_reduced member = {etude_tensor_retain(parameter), NULL};
  if (is_scattered && parameter->grad && parameter->grad->is_reduced) {
    member.earlier = parameter->grad;
    parameter->grad = NULL;
  }
  parameter->reduced_in = self->pass;
  self->members.items[self->members.count++] = member;
  self->had_gradient.items[self->had_gradient.count++] = false;
  return ETUDE_OK;
}

static etude_dtype travelling_type(const etude_reducer *self, etude_dtype dtype) {
  if (dtype == ETUDE_FLOAT64) return dtype;
  return self->settings.in_bfloat16 ? ETUDE_BFLOAT16 : ETUDE_FLOAT32;
}

/* The parameter lets go of it, so that it can be a temporary. */
static etude_tensor *take_gradient(etude_reducer *self, size_t member) {
  etude_context *ctx = self->ctx;
  etude_tensor *parameter = self->members.items[member].parameter;
  const int64_t count = etude_numel(&parameter->layout);
  self->had_gradient.items[member] = parameter->grad != NULL;
  if (!parameter->grad)
    return etude_full(ctx, etude_row_major(parameter->layout.dtype, 1, &count),
                      etude_integer(ctx, 0));
  etude_tensor *flat = etude_flat_view(ctx, etude_gathered(ctx, parameter->grad), 0, count);
  etude_tensor_store(ctx, &parameter->grad, NULL);
  return flat;
}

static etude_tensor *pack(etude_reducer *self, const etude_bucket *bucket) {
  etude_context *ctx = self->ctx;
  const etude_dtype own = member_of(self, bucket, 0)->parameter->layout.dtype;
  const etude_dtype dtype = travelling_type(self, own);
  if (bucket->count == 1) return etude_cast(ctx, take_gradient(self, bucket->first), dtype);

  const int64_t total = (int64_t)(bucket->bytes / etude_dtype_bytes(own));
  etude_tensor *packed = etude_new(ctx, etude_row_major(dtype, 1, &total));
  int64_t first = 0;
  for (size_t i = 0; i < bucket->count && !etude_failed(ctx); i++) {
    etude_tensor *gradient = take_gradient(self, bucket->first + i);
    const int64_t count = etude_numel(&gradient->layout);
    etude_assign(ctx, etude_flat_view(ctx, packed, first, count), gradient);
    first += count;
  }
  return packed;
}

static void start_transfer(etude_context *ctx, etude_transfer *slot, etude_transfer transfer) {
  etude_transfer_start(ctx, &transfer);
  if (etude_failed(ctx)) return;
  etude_tensor_retain(transfer.in);
  etude_tensor_retain(transfer.out);
  *slot = transfer;
}

static etude_tensor *scatter(etude_context *ctx, etude_bucket *bucket, etude_tensor *whole) {
  const int64_t count = etude_numel(&whole->layout), piece = etude_piece_length(ctx, count);
  const int64_t rest = count % ctx->ranks.size;
  etude_tensor *part = etude_new_part(ctx, whole->layout.dtype, count);
  if (rest) {
    etude_tensor *end = etude_flat_view(ctx, part, piece, rest);
    etude_assign(ctx, end, etude_flat_view(ctx, whole, count - rest, rest));
    start_transfer(ctx, &bucket->rest, (etude_transfer){ETUDE_ALL_REDUCE, .out = end});
  }
  start_transfer(ctx, &bucket->transfer,
                 (etude_transfer){
                     .kind = ETUDE_REDUCE_SCATTER,
                     .in = etude_flat_view(ctx, whole, 0, count - rest),
                     .out = etude_flat_view(ctx, part, 0, piece),
                 });
  return part;
}

static void start_bucket(etude_reducer *self, etude_bucket *bucket) {
  etude_context *ctx = self->ctx;
  const etude_frame frame = etude_frame_open(ctx);
  etude_tensor *sum = pack(self, bucket);
  if (bucket->is_scattered)
    sum = scatter(ctx, bucket, sum);
  else
    start_transfer(ctx, &bucket->transfer, (etude_transfer){ETUDE_ALL_REDUCE, .out = sum});
  if (!etude_failed(ctx)) etude_tensor_store(ctx, &bucket->sum, sum);
  etude_frame_close(ctx, frame);
}

static void empty_bucket(etude_context *ctx, etude_bucket *bucket) {
  etude_tensor_store(ctx, &bucket->sum, NULL);
  etude_tensor_store(ctx, &bucket->transfer.in, NULL);
  etude_tensor_store(ctx, &bucket->transfer.out, NULL);
  etude_tensor_store(ctx, &bucket->rest.out, NULL);
}

static etude_tensor *sharded_gradient(etude_context *ctx, const etude_reduced *member,
                                      etude_tensor *part) {
  if (member->earlier) {
    etude_shard(ctx, member->earlier); /* a listener may have replaced it */
    if (!etude_failed(ctx)) etude_update(ctx, ETUDE_MAP_ADD, member->earlier->storage->part, part);
    return member->earlier;
  }
  etude_tensor *gradient = etude_new(ctx, member->parameter->layout);
  if (!etude_failed(ctx)) etude_tensor_store(ctx, &gradient->storage->part, part);
  return gradient;
}

static void finish_bucket(etude_reducer *self, etude_bucket *bucket) {
  etude_context *ctx = self->ctx;
  if (etude_failed(ctx)) return;
  const etude_frame frame = etude_frame_open(ctx);
  etude_transfer_finish(ctx, &bucket->transfer);
  const etude_dtype dtype = member_of(self, bucket, 0)->parameter->layout.dtype;
  etude_tensor *sum = etude_cast(ctx, bucket->sum, dtype);
  int64_t offset = sum->offset;
  for (size_t i = 0; i < bucket->count; i++) {
    const etude_reduced *member = member_of(self, bucket, i);
    const etude_layout *layout = &member->parameter->layout;
    etude_tensor *gradient = bucket->is_scattered ? sharded_gradient(ctx, member, sum)
                                                  : etude_alias(ctx, sum, *layout, offset);
    if (!etude_failed(ctx)) gradient->is_reduced = true;
    etude_store_grad(ctx, member->parameter, gradient);
    offset += etude_numel(layout);
  }
  empty_bucket(ctx, bucket);
  etude_frame_close(ctx, frame);
}

static bool is_complete(const etude_reducer *self, const etude_bucket *bucket) {
  for (size_t i = bucket->count; i-- > 0;)
    if (member_of(self, bucket, i)->parameter->awaited_gradients) return false;
  return true;
}

static void start_complete_buckets(void *reducer) {
  etude_reducer *self = reducer;
  etude_bucket *buckets = self->buckets.items;
  while (self->started < self->buckets.count && is_complete(self, &buckets[self->started])) {
    if (self->settings.sharding && self->started - self->finished == MOST_SCATTERS_UNDER_WAY)
      finish_bucket(self, &buckets[self->finished++]);
    if (etude_failed(self->ctx)) return;
    start_bucket(self, &buckets[self->started++]);
  }
}

etude_status etude_reducer_backward(etude_reducer *self, etude_tensor *loss, etude_tensor *seed) {
  const etude_watcher watcher = {start_complete_buckets, self};
  const bool postpones = self->settings.postpones && self->settings.sharding != ETUDE_FULL_SHARD;
  return etude_backward_watched(self->ctx, loss, seed, postpones ? NULL : &watcher);
}

/* An optimizer must leave such a parameter alone, as it would in a single process. */
static etude_status drop_absent_gradients(etude_reducer *self) {
  etude_context *ctx = self->ctx;
  uint8_t *flags = self->had_gradient.items;
  const size_t count = self->members.count;
  bool lacks_any = count && memchr(flags, false, count);
  ETUDE_TRY(etude_ranks_exchange_any(ctx, OCCASION, &lacks_any));
  if (!lacks_any) return ETUDE_OK;

  const etude_collective any = {ETUDE_ALL_REDUCE, ETUDE_REDUCE_MAX, .dtype = ETUDE_UINT8,
                                .count = count, .out = flags};
  ETUDE_TRY(etude_ranks_run(ctx, OCCASION, &any));
  for (size_t i = 0; i < count; i++)
    if (!flags[i] && !self->members.items[i].earlier)
      etude_tensor_store(ctx, &self->members.items[i].parameter->grad, NULL);
  return ETUDE_OK;
}

etude_status etude_reducer_finish(etude_reducer *self) {
  etude_context *ctx = self->ctx;
  const etude_frame frame = etude_frame_open(ctx);
  ctx->grad_enabled = false;
  start_complete_buckets(self);
  while (self->finished < self->started)
    finish_bucket(self, &self->buckets.items[self->finished++]);
  ETUDE_TRY(etude_frame_close(ctx, frame));
  return drop_absent_gradients(self);
}

void etude_reducer_close(etude_reducer *self) {
  etude_context *ctx = self->ctx;
  for (size_t i = 0; i < self->buckets.count; i++) empty_bucket(ctx, &self->buckets.items[i]);
  for (size_t i = 0; i < self->members.count; i++) {
    etude_tensor_release(ctx, self->members.items[i].earlier);
    etude_tensor_release(ctx, self->members.items[i].parameter);
  }
  etude_free(&ctx->allocator, self->buckets.items);
  etude_free(&ctx->allocator, self->had_gradient.items);
  etude_free(&ctx->allocator, self->members.items);
}

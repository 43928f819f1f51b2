#include "distributed/shards.h"

#include "distributed/collectives.h"
#include "ops/ops.h"

/** How a storage is kept is nothing for a program or an activation checkpoint to know. */
typedef struct observers {
  etude_tracer *tracer;
  etude_region *region;
} observers;

static observers hide(etude_context *ctx) {
  const observers hidden = {ctx->tracer, ctx->region};
  ctx->tracer = NULL;
  ctx->region = NULL;
  return hidden;
}

static etude_tensor *reveal(etude_context *ctx, observers hidden, etude_tensor *result) {
  ctx->tracer = hidden.tracer;
  ctx->region = hidden.region;
  return etude_failed(ctx) ? etude_invalid(ctx) : result;
}

bool etude_can_shard(const etude_context *ctx, const etude_tensor *x) {
  const int64_t count = etude_numel(&x->layout);
  return ctx->ranks.size > 1 && count >= ctx->ranks.least_sharded && count >= ctx->ranks.size &&
         etude_tensor_is_whole(x) && !x->storage->loan.data;
}

int64_t etude_piece_length(const etude_context *ctx, int64_t count) {
  return count / ctx->ranks.size;
}

etude_tensor *etude_new_part(etude_context *ctx, etude_dtype dtype, int64_t count) {
  const int64_t length = etude_piece_length(ctx, count) + count % ctx->ranks.size;
  return etude_new(ctx, etude_row_major(dtype, 1, &length));
}

etude_tensor *etude_flat_view(etude_context *ctx, const etude_tensor *x, int64_t first,
                              int64_t count) {
  return etude_alias(ctx, x, etude_row_major(x->layout.dtype, 1, &count), x->offset + first);
}

/* Unlike etude_assign, it leaves the versions alone: no value changes. */
static void copy(etude_context *ctx, etude_tensor *to, etude_tensor *from) {
  if (etude_numel(&to->layout) == 0) return;
  etude_record_again(ctx,
                     &(etude_call){
                         .op = etude_map_op(ETUDE_MAP_COPY),
                         .attributes.variant = ETUDE_MAP_COPY,
                         .in = {from},
                         .out = {to},
                     },
                     true);
}

static void cut_part(etude_context *ctx, etude_tensor *part, const etude_tensor *whole) {
  const int64_t count = etude_numel(&whole->layout), piece = etude_piece_length(ctx, count);
  const int64_t rest = count % ctx->ranks.size;
  copy(ctx, etude_flat_view(ctx, part, 0, piece),
       etude_flat_view(ctx, whole, ctx->ranks.rank * piece, piece));
  copy(ctx, etude_flat_view(ctx, part, piece, rest),
       etude_flat_view(ctx, whole, count - rest, rest));
}

static void join_parts(etude_context *ctx, const etude_tensor *whole, const etude_tensor *part) {
  const int64_t count = etude_numel(&whole->layout), piece = etude_piece_length(ctx, count);
  const int64_t rest = count % ctx->ranks.size;
  etude_transfer_run(ctx, (etude_transfer){
                              .kind = ETUDE_ALL_GATHER,
                              .in = etude_flat_view(ctx, part, 0, piece),
                              .out = etude_flat_view(ctx, whole, 0, count - rest),
                          });
  copy(ctx, etude_flat_view(ctx, whole, count - rest, rest),
       etude_flat_view(ctx, part, piece, rest));
}

static etude_layout flat_layout(const etude_storage *sharded) {
  const etude_dtype dtype = sharded->part->layout.dtype;
  const int64_t count = (int64_t)(sharded->bytes / etude_dtype_bytes(dtype));
  return etude_row_major(dtype, 1, &count);
}

static etude_tensor *whole_copy(etude_context *ctx, const etude_storage *sharded) {
  etude_tensor *whole = etude_new(ctx, flat_layout(sharded));
  join_parts(ctx, whole, sharded->part);
  return whole;
}

/* The heir takes the memory, and the place in the nodes so far, and goes when those have run. */
static void bequeath(etude_context *ctx, etude_storage *storage, etude_storage *heir) {
  heir->address = storage->address;
  heir->buffer = storage->buffer;
  if (heir->buffer != ETUDE_OFF_TAPE) ctx->tape.buffers.items[heir->buffer] = heir;
  storage->address = NULL;
  storage->buffer = ETUDE_OFF_TAPE;
}

etude_tensor *etude_shard(etude_context *ctx, etude_tensor *x) {
  if (etude_failed(ctx) || etude_is_sharded(x) || !etude_can_shard(ctx, x)) return x;
  const observers hidden = hide(ctx);
  const etude_tensor *heir = etude_new(ctx, x->layout);
  etude_tensor *part = etude_new_part(ctx, x->layout.dtype, etude_numel(&x->layout));
  cut_part(ctx, part, x);
  if (!etude_failed(ctx)) {
    bequeath(ctx, x->storage, heir->storage);
    etude_tensor_store(ctx, &x->storage->part, part);
  }
  return reveal(ctx, hidden, x);
}

etude_tensor *etude_unshard(etude_context *ctx, etude_tensor *x) {
  if (etude_failed(ctx) || !etude_is_sharded(x)) return x;
  const observers hidden = hide(ctx);
  const etude_tensor *whole = whole_copy(ctx, x->storage);
  if (!etude_failed(ctx)) {
    bequeath(ctx, whole->storage, x->storage);
    etude_tensor_store(ctx, &x->storage->part, NULL);
  }
  return reveal(ctx, hidden, x);
}

etude_tensor *etude_gathered(etude_context *ctx, etude_tensor *x) {
  if (etude_failed(ctx) || !etude_is_sharded(x)) return x;
  const observers hidden = hide(ctx);
  return reveal(ctx, hidden, etude_alias(ctx, whole_copy(ctx, x->storage), x->layout, x->offset));
}

enum { OPERANDS = ETUDE_MAX_INPUTS + ETUDE_MAX_OUTPUTS };

static etude_tensor **operand_of(etude_call *call, int index) {
  return index < ETUDE_MAX_INPUTS ? &call->in[index] : &call->out[index - ETUDE_MAX_INPUTS];
}

static bool is_element_wise(etude_kernel kernel) {
  return kernel == ETUDE_KERNEL_MAP || kernel == ETUDE_KERNEL_SGD || kernel == ETUDE_KERNEL_ADAM ||
         kernel == ETUDE_KERNEL_RMSPROP;
}

/* A tensor of one element may differ between ranks, as in a gradient, and so may a new result of
 * it. What is written to a sharded tensor cannot. */
static bool can_run_on_parts(etude_call call, bool in_place) {
  const etude_tensor *result = call.out[0];
  if (!is_element_wise(call.op->kernel) || !etude_tensor_is_whole(result)) return false;
  for (int index = 0; index < OPERANDS; index++) {
    const etude_tensor *x = *operand_of(&call, index);
    if (!x || etude_is_number(x) || (x == result && !in_place)) continue;
    if (in_place && etude_numel(&x->layout) == 1 && x->layout.rank <= 1 && !etude_is_sharded(x) &&
        x != result)
      continue;
    if (!etude_is_sharded(x) || !etude_tensor_is_whole(x) ||
        !etude_same_placement(&x->layout, &result->layout))
      return false;
  }
  return true;
}

static void record_on_parts(etude_context *ctx, etude_call call, bool in_place) {
  const etude_tensor *result = call.out[0];
  if (!in_place) {
    etude_tensor *part = etude_new_part(ctx, result->layout.dtype, etude_numel(&result->layout));
    if (!etude_failed(ctx)) etude_tensor_store(ctx, &result->storage->part, part);
  }
  for (int index = 0; index < OPERANDS; index++) {
    etude_tensor **x = operand_of(&call, index);
    if (*x && etude_is_sharded(*x)) *x = (*x)->storage->part;
  }
  etude_record_again(ctx, &call, in_place);
}

static void record_on_copies(etude_context *ctx, etude_call call, bool in_place) {
  const etude_storage *storages[OPERANDS] = {0};
  etude_tensor *copies[OPERANDS] = {0};
  for (int index = 0; index < OPERANDS; index++) {
    etude_tensor **x = operand_of(&call, index);
    if (!*x || !etude_is_sharded(*x)) continue;
    storages[index] = (*x)->storage;
    int first = 0;
    while (storages[first] != storages[index]) first++;
    copies[index] = first < index ? copies[first] : whole_copy(ctx, storages[index]);
    *x = etude_alias(ctx, copies[index], (*x)->layout, (*x)->offset);
  }
  etude_record_again(ctx, &call, in_place);
  for (int index = ETUDE_MAX_INPUTS; index < OPERANDS; index++)
    if (storages[index]) cut_part(ctx, storages[index]->part, copies[index]);
}

etude_tensor *etude_record_sharded(etude_context *ctx, const etude_call *call, bool in_place) {
  const observers hidden = hide(ctx);
  if (can_run_on_parts(*call, in_place))
    record_on_parts(ctx, *call, in_place);
  else
    record_on_copies(ctx, *call, in_place);
  return reveal(ctx, hidden, call->out[0]);
}

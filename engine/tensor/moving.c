#include "tensor/moving.h"

#include "tensor/context.h"
#include "tensor/loan.h"

static const size_t PIECE_BYTES = (size_t)4 << 20;

/** The back end that the context does not have at the moment, and what lies on it. */
typedef struct other_side {
  etude_backend *backend;
  etude_pool pool;
  char **addresses; /* of the storages, newest first */
} other_side;

static void change_sides(etude_context *ctx, other_side *other) {
  const other_side own = {ctx->backend, ctx->pool, other->addresses};
  ctx->backend = other->backend;
  ctx->pool = other->pool;
  *other = own;
  char **kept = other->addresses;
  for (etude_storage *storage = ctx->newest_storage; storage; storage = storage->older) {
    char *address = storage->address;
    storage->address = *kept;
    *kept++ = address;
  }
}

static void close_own_side(etude_context *ctx) {
  for (etude_storage *storage = ctx->newest_storage; storage; storage = storage->older)
    if (storage->address && !etude_is_borrowed(storage))
      etude_pool_give_back(ctx, storage->address, storage->bytes);
  etude_pool_close(ctx);
  ctx->backend->functions->close(ctx->backend);
}

static etude_status fetch(etude_context *ctx, etude_storage *storage, etude_backend *source,
                          const char *address, void *piece) {
  if (storage->loan.data && ctx->backend->shares_host_memory) {
    storage->address = storage->loan.data;
    return ETUDE_OK;
  }
  storage->address = etude_pool_take(ctx, storage->bytes);
  if (!storage->address)
    return etude_fail(&ctx->error, ETUDE_ERR_MEMORY,
                      "out of memory: the tensors do not fit on the %s, which held %s of them",
                      ctx->backend->name, etude_describe_bytes((double)ctx->pool.live_bytes).text);
  for (size_t done = 0; done < storage->bytes; done += PIECE_BYTES) {
    const size_t bytes = storage->bytes - done < PIECE_BYTES ? storage->bytes - done : PIECE_BYTES;
    ETUDE_TRY(source->functions->download(source, piece, address + done, bytes));
    ETUDE_TRY(ctx->backend->functions->upload(ctx->backend, storage->address + done, piece, bytes));
  }
  return ETUDE_OK;
}

static etude_status fetch_all(etude_context *ctx, const other_side *source) {
  if (!ctx->newest_storage) return ETUDE_OK;
  void *piece = etude_allocate_aligned(&ctx->allocator, PIECE_BYTES, ETUDE_DEVICE_ALIGNMENT);
  etude_status status = piece ? ETUDE_OK : etude_out_of_memory(ctx, "moving the tensors");
  char *const *address = source->addresses;
  for (etude_storage *storage = ctx->newest_storage; storage && !status; address++) {
    if (*address) status = fetch(ctx, storage, source->backend, *address, piece);
    storage = storage->older;
  }
  etude_free(&ctx->allocator, piece);
  return status;
}

static etude_status empty_the_tape(etude_context *ctx, other_side *other) {
  ETUDE_TRY(etude_wait(ctx));
  size_t count = 0;
  for (const etude_storage *storage = ctx->newest_storage; storage; storage = storage->older)
    count++;
  other->addresses = etude_allocate(&ctx->allocator, count, sizeof *other->addresses);
  return other->addresses ? ETUDE_OK : etude_out_of_memory(ctx, "moving the tensors");
}

etude_status etude_move_to_backend(etude_context *ctx, etude_backend *backend) {
  other_side other = {.backend = backend};
  etude_status status = empty_the_tape(ctx, &other);
  if (status) {
    backend->functions->close(backend);
    return status;
  }
  backend->modes = ctx->backend->modes;
  etude_plan_cache_clear(ctx);
  etude_ranks_forget_device(ctx);

  change_sides(ctx, &other);
  status = fetch_all(ctx, &other);
  if (!status) change_sides(ctx, &other);
  close_own_side(ctx);
  change_sides(ctx, &other);
  for (etude_storage *storage = ctx->newest_storage; storage; storage = storage->older)
    if (!etude_is_borrowed(storage)) etude_loan_end(&storage->loan);
  etude_free(&ctx->allocator, (void *)other.addresses);
  return status;
}

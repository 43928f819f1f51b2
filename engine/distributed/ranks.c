/* Joining and leaving, and exchanges between the hosts. */
#include "base/threads.h"
#include "tensor/context.h"

#include <stdio.h>
#include <string.h>

typedef struct introduction {
  int leader, local_size;
  uint64_t cores;
} introduction;

etude_status etude_ranks_run(etude_context *ctx, const char *occasion,
                             const etude_collective *collective) {
  etude_communicator *control = ctx->ranks.control;
  etude_status status = etude_ranks_check(ctx);
  if (!status && collective->count) status = control->functions->start(control, collective);
  return status ? etude_ranks_break(ctx, status) : etude_ranks_await(ctx, control, 0, occasion);
}

static etude_status check_in_step(etude_context *ctx) {
  const etude_envelope *envelopes = ctx->ranks.envelopes;
  for (int rank = 1; rank < ctx->ranks.size; rank++) {
    if (strcmp(envelopes[rank].occasion, envelopes->occasion) != 0)
      return etude_fail(&ctx->error, ETUDE_ERR_ARGUMENT,
                        "the ranks are out of step: rank 0 is at %s, and rank %d at %s; what "
                        "communicates must be done on all ranks, in the same order",
                        envelopes->occasion, rank, envelopes[rank].occasion);
    if (envelopes[rank].trail != envelopes->trail)
      return etude_fail(&ctx->error, ETUDE_ERR_ARGUMENT,
                        "the ranks are out of step: before %s, ranks 0 and %d sent different "
                        "tensors; do they have the same model?",
                        envelopes->occasion, rank);
  }
  return ETUDE_OK;
}

static etude_status exchange_now(etude_context *ctx, const char *occasion, const void *own,
                                 size_t bytes) {
  etude_envelope envelope = {.trail = ctx->ranks.trail};
  (void)snprintf(envelope.occasion, sizeof envelope.occasion, "%s", occasion);
  if (bytes) memcpy(envelope.contents, own, bytes);
  ETUDE_TRY(etude_ranks_run(ctx, occasion,
                            &(etude_collective){
                                .kind = ETUDE_ALL_GATHER,
                                .dtype = ETUDE_UINT8,
                                .count = sizeof envelope,
                                .in = &envelope,
                                .out = ctx->ranks.envelopes,
                            }));
  return etude_ranks_break(ctx, check_in_step(ctx));
}

/* Another rank may have read a value, and be waiting in those collectives already. */
etude_status etude_ranks_exchange(etude_context *ctx, const char *occasion, const void *own,
                                  size_t bytes) {
  if (ctx->tape.has_collectives) ETUDE_TRY(etude_tape_run(ctx));
  return exchange_now(ctx, occasion, own, bytes);
}

const void *etude_ranks_exchanged(const etude_context *ctx, int rank) {
  return ctx->ranks.envelopes[rank].contents;
}

etude_status etude_ranks_exchange_any(etude_context *ctx, const char *occasion, bool *flag) {
  if (ctx->ranks.size == 1) return ETUDE_OK;
  ETUDE_TRY(etude_ranks_exchange(ctx, occasion, flag, sizeof *flag));
  for (int rank = 0; rank < ctx->ranks.size; rank++)
    *flag = *flag || *(const bool *)etude_ranks_exchanged(ctx, rank);
  return ETUDE_OK;
}

static etude_status broadcast_for_device(void *ctx, void *bytes, size_t count) {
  static const char OCCASION[] = "connecting the devices";
  ETUDE_TRY(exchange_now(ctx, OCCASION, NULL, 0));
  return etude_ranks_run(
      ctx, OCCASION,
      &(etude_collective){
          .kind = ETUDE_BROADCAST, .dtype = ETUDE_UINT8, .count = count, .out = bytes});
}

etude_status etude_ranks_communicator(etude_context *ctx, etude_communicator **out) {
  etude_ranks *ranks = &ctx->ranks;
  etude_backend *backend = ctx->backend;
  ETUDE_TRY(etude_ranks_check(ctx));
  if (backend->functions->open_communicator && !ranks->device) {
    const etude_meeting meeting = {ranks->rank, ranks->size, &ranks->timeout, broadcast_for_device,
                                   ctx};
    ETUDE_TRY(backend->functions->open_communicator(backend, &meeting, &ranks->device));
  }
  if (!ranks->device && !backend->shares_host_memory)
    return etude_fail(&ctx->error, ETUDE_ERR_DEVICE, "the %s cannot communicate", backend->name);
  *out = ranks->device ? ranks->device : ranks->host;
  return ETUDE_OK;
}

static void close_communicator(etude_communicator **slot) {
  if (*slot) (*slot)->functions->close(*slot);
  *slot = NULL;
}

void etude_ranks_forget_device(etude_context *ctx) {
  close_communicator(&ctx->ranks.device);
}

static etude_status meet(etude_context *ctx) {
  etude_ranks *ranks = &ctx->ranks;
  etude_world *world = ranks->world;
  ETUDE_TRY(world->functions->open_communicator(world, &ranks->control));
  ETUDE_TRY(world->functions->open_communicator(world, &ranks->host));
  const introduction own = {world->leader, world->local_size, etude_affinity_hash()};
  ETUDE_TRY(etude_ranks_exchange(ctx, "the start", &own, sizeof own));

  const int block = ((const introduction *)etude_ranks_exchanged(ctx, 0))->local_size;
  ranks->nodes = ranks->sharing_cores = 0;
  ranks->lie_in_blocks = true;
  for (int rank = 0; rank < ranks->size; rank++) {
    const introduction *other = etude_ranks_exchanged(ctx, rank);
    if (rank == own.leader) ranks->node = ranks->nodes;
    ranks->nodes += other->leader == rank;
    ranks->sharing_cores += other->leader == own.leader && other->cores == own.cores;
    if (other->local_size != block || other->leader != rank - rank % block)
      ranks->lie_in_blocks = false;
  }
  return etude_context_configure(ctx, &(etude_settings){.eager = ctx->eager});
}

static void forget_world(etude_context *ctx) {
  etude_ranks *ranks = &ctx->ranks;
  etude_free(&ctx->allocator, ranks->envelopes);
  etude_free(&ctx->allocator, ranks->heard);
  *ranks = ETUDE_ALONE;
}

etude_status etude_ranks_join(etude_context *ctx, etude_world *world) {
  etude_ranks *ranks = &ctx->ranks;
  ranks->envelopes = etude_allocate(&ctx->allocator, (size_t)world->size, sizeof *ranks->envelopes);
  ranks->heard = etude_allocate(&ctx->allocator, (size_t)world->size, sizeof *ranks->heard);
  if (!ranks->envelopes || !ranks->heard) {
    world->functions->close(world, false);
    forget_world(ctx);
    return etude_out_of_memory(ctx, "the ranks");
  }
  ranks->world = world;
  ranks->rank = world->rank;
  ranks->size = world->size;
  ranks->local_rank = world->local_rank;
  ranks->local_size = world->local_size;
  return etude_ranks_break(ctx, meet(ctx));
}

void etude_ranks_leave(etude_context *ctx) {
  etude_ranks *ranks = &ctx->ranks;
  if (!ranks->world) return;
  const bool is_orderly = !ranks->is_broken && !etude_ranks_exchange(ctx, "its end", NULL, 0);
  if (!is_orderly) {
    (void)etude_ranks_break(ctx, ETUDE_ERR_DEVICE);
    etude_ranks_linger(ctx);
  }
  close_communicator(&ranks->device);
  close_communicator(&ranks->host);
  close_communicator(&ranks->control);
  ranks->world->functions->close(ranks->world, is_orderly);
  forget_world(ctx);
}

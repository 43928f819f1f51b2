#include "distributed/collectives.h"

#include "distributed/shards.h"
#include "ops/rules.h"

enum { OUT, IN };
enum { WAIT = -1 }; /* the variant of a wait; that of a start is its kind */

static const char OCCASION[] = "a collective on tensors";

static const etude_op start_ops[] = {
    [ETUDE_ALL_REDUCE] = {.name = "start of all_reduce", .kernel = ETUDE_KERNEL_COLLECTIVE},
    [ETUDE_BROADCAST] = {.name = "start of broadcast", .kernel = ETUDE_KERNEL_COLLECTIVE},
    [ETUDE_ALL_GATHER] = {.name = "start of all_gather", .kernel = ETUDE_KERNEL_COLLECTIVE},
    [ETUDE_REDUCE_SCATTER] = {.name = "start of reduce_scatter", .kernel = ETUDE_KERNEL_COLLECTIVE},
};
static const etude_op wait_op = {.name = "wait for ranks", .kernel = ETUDE_KERNEL_COLLECTIVE};

static bool has_nothing_to_send(const etude_context *ctx, const etude_transfer *transfer) {
  return etude_failed(ctx) || ctx->ranks.size == 1 || etude_numel(&transfer->out->layout) == 0;
}

/* An activation checkpoint must make the same collectives when it makes its values again. */
static void record(etude_context *ctx, const etude_call *call) {
  if (ctx->region) etude_region_note(ctx, call, true);
  etude_record_again(ctx, call, true);
}

void etude_transfer_start(etude_context *ctx, etude_transfer *transfer) {
  if (has_nothing_to_send(ctx, transfer)) return;
  transfer->number = ++ctx->ranks.recorded;
  record(ctx, &(etude_call){
                  .op = &start_ops[transfer->kind],
                  .attributes = {.variant = (int32_t)transfer->kind,
                                 .axis = (int32_t)transfer->reduction,
                                 .groups = transfer->root},
                  .out = {[OUT] = transfer->out, [IN] = transfer->in},
              });
}

void etude_transfer_finish(etude_context *ctx, const etude_transfer *transfer) {
  if (has_nothing_to_send(ctx, transfer)) return;
  record(ctx, &(etude_call){
                  .op = &wait_op,
                  .attributes.variant = WAIT,
                  .out = {[OUT] = transfer->out, [IN] = transfer->in},
                  .scalars = {{.integer = ctx->ranks.recorded - transfer->number}},
              });
}

etude_tensor *etude_transfer_run(etude_context *ctx, etude_transfer transfer) {
  etude_transfer_start(ctx, &transfer);
  etude_transfer_finish(ctx, &transfer);
  return etude_failed(ctx) ? etude_invalid(ctx) : transfer.out;
}

etude_tensor *etude_all_reduce(etude_context *ctx, etude_tensor *x, etude_reduction reduction) {
  const etude_layout *layout = &x->layout;
  const etude_dtype dtype =
      etude_dtype_is_float(layout->dtype) ? etude_statistic_type(layout->dtype) : ETUDE_INT64;
  etude_tensor *own = etude_copy_as(ctx, etude_gathered(ctx, etude_detach(ctx, x)),
                                    etude_row_major(dtype, layout->rank, layout->shape));
  return etude_transfer_run(ctx, (etude_transfer){ETUDE_ALL_REDUCE, reduction, .out = own});
}

etude_tensor *etude_broadcast(etude_context *ctx, etude_tensor *x, int root) {
  if (etude_failed(ctx) || etude_is_sharded(x) || ctx->ranks.size == 1) return x;
  etude_tensor *target = etude_detach(ctx, x);
  etude_tensor *dense = etude_as_dense(ctx, target);
  etude_transfer_run(ctx, (etude_transfer){ETUDE_BROADCAST, .root = root, .out = dense});
  if (dense != target) etude_assign(ctx, target, dense);
  if (!etude_failed(ctx)) x->storage->version++;
  return x;
}

static etude_status start(etude_context *ctx, etude_communicator *communicator,
                          const etude_task *task, const etude_arguments *arguments) {
  const etude_collective_kind kind = (etude_collective_kind)task->attributes.variant;
  const etude_layout *piece = &task->out[kind == ETUDE_ALL_GATHER ? IN : OUT].layout;
  const etude_collective collective = {
      .kind = kind,
      .reduction = (etude_reduction)task->attributes.axis,
      .root = task->attributes.groups,
      .dtype = piece->dtype,
      .count = (size_t)etude_numel(piece),
      .in = arguments->out[IN],
      .out = arguments->out[OUT],
  };

  etude_ranks *ranks = &ctx->ranks;
  const size_t bytes = collective.count * etude_dtype_bytes(collective.dtype);
  ranks->trail = etude_hash(etude_hash(ranks->trail, kind), bytes);
  ranks->bytes_of[kind] += (int64_t)bytes * (collective.in ? ranks->size : 1);
  return communicator->functions->start(communicator, &collective);
}

etude_status etude_collective_launch(etude_context *ctx, etude_communicator *communicator,
                                     const etude_task *task, const etude_arguments *arguments) {
  if (task->attributes.variant != WAIT) return start(ctx, communicator, task, arguments);
  const size_t unfinished = (size_t)arguments->scalars[0].integer;
  if (communicator->functions->join) return communicator->functions->join(communicator, unfinished);
  return etude_ranks_await(ctx, communicator, unfinished, OCCASION);
}

/* A device's own waits have no deadline, so none of them may come to wait for another rank. */
etude_status etude_collectives_finish(etude_context *ctx, etude_communicator *communicator) {
  if (communicator->functions->join) ETUDE_TRY(communicator->functions->join(communicator, 0));
  return etude_ranks_await(ctx, communicator, 0, OCCASION);
}

#include "tensor/tape.h"

#include "distributed/collectives.h"
#include "distributed/shards.h"
#include "tensor/context.h"
#include "tensor/graph.h"

#include <string.h>

enum { MAX_NODES = 8192, MAX_OPERANDS = ETUDE_MAX_INPUTS + ETUDE_MAX_OUTPUTS };
static const size_t MAX_UPLOADED_BYTES = (size_t)64 << 20;

/* Finding the user's line takes a microsecond: worth it only for a tensor that may not fit. */
static const size_t BLAMED_BYTES = (size_t)16 << 20;

static int count_present(etude_tensor *const *tensors, int limit) {
  while (limit > 0 && !tensors[limit - 1]) limit--;
  return limit;
}

static etude_tensor *operand_at(const etude_call *call, int index) {
  return index < ETUDE_MAX_INPUTS ? call->in[index] : call->out[index - ETUDE_MAX_INPUTS];
}

static etude_layout stretch(const etude_layout *layout, const etude_layout *target) {
  etude_layout stretched = *target;
  stretched.dtype = layout->dtype;
  for (int axis = 0; axis < target->rank; axis++) {
    const int own = axis - (target->rank - layout->rank);
    stretched.strides[axis] = own >= 0 && layout->shape[own] > 1 ? layout->strides[own] : 0;
  }
  return stretched;
}

static etude_tape_operand *push_operand(etude_tape *tape, const etude_tensor *tensor) {
  etude_tape_operand *operand = &tape->operands.items[tape->operands.count++];
  if (!tensor) {
    *operand = (etude_tape_operand){.buffer = ETUDE_ABSENT};
    return operand;
  }

  etude_storage *storage = tensor->storage;
  if (storage && storage->buffer == ETUDE_OFF_TAPE) {
    storage->buffer = (int)tape->buffers.count;
    tape->buffers.items[tape->buffers.count++] = storage;
  }
  operand->layout = tensor->layout;
  if (!storage && tensor->layout.dtype == ETUDE_BOOL) operand->layout.dtype = ETUDE_INT64;
  operand->buffer = storage ? storage->buffer : ETUDE_IMMEDIATE;
  operand->offset = (size_t)tensor->offset * etude_dtype_bytes(tensor->layout.dtype);
  return operand;
}

static etude_status append(etude_context *ctx, const etude_call *call, bool in_place) {
  etude_tape *tape = &ctx->tape;
  if (!ETUDE_RESERVE(&ctx->allocator, &tape->nodes, 1) ||
      !ETUDE_RESERVE(&ctx->allocator, &tape->operands, MAX_OPERANDS) ||
      !ETUDE_RESERVE(&ctx->allocator, &tape->buffers, MAX_OPERANDS))
    return etude_out_of_memory(ctx, "the tape");

  etude_node *node = &tape->nodes.items[tape->nodes.count++];
  *node = (etude_node){
      .op = call->op,
      .attributes = call->attributes,
      .inputs = count_present(call->in, ETUDE_MAX_INPUTS),
      .outputs = count_present(call->out, ETUDE_MAX_OUTPUTS),
      .first_operand = tape->operands.count,
      .in_place = in_place,
      .site = call->site,
  };
  if (call->op->can_fault && !node->site) node->site = etude_label_here(ctx, call->op->name);
  memcpy(node->scalars, call->scalars, sizeof node->scalars);
  if (call->op->kernel == ETUDE_KERNEL_COLLECTIVE) tape->has_collectives = true;

  for (int i = 0; i < node->inputs; i++) {
    etude_tape_operand *operand = push_operand(tape, call->in[i]);
    if (call->op->broadcasts) operand->layout = stretch(&operand->layout, &call->out[0]->layout);
    if (operand->buffer == ETUDE_IMMEDIATE) node->scalars[i] = call->in[i]->number;
  }
  for (int i = 0; i < node->outputs; i++) push_operand(tape, call->out[i]);

  const size_t bytes = in_place ? 0 : call->out[0]->storage->bytes;
  if (bytes >= BLAMED_BYTES && bytes > tape->largest_bytes) {
    tape->largest_bytes = bytes;
    tape->largest_site = etude_label_here(ctx, call->op->name);
  }
  return ETUDE_OK;
}

/* With `keep` false the commits are only dropped. */
static etude_status settle_commits(etude_context *ctx, bool keep) {
  etude_status status = ETUDE_OK;
  for (size_t i = 0; i < ctx->tape.commits.count; i++) {
    const etude_call *call = &ctx->tape.commits.items[i];
    if (keep && !status) status = append(ctx, call, true);
    for (int index = 0; index < MAX_OPERANDS; index++) {
      etude_tensor *tensor = operand_at(call, index);
      if (tensor) tensor->storage->awaits_commit = false;
      etude_tensor_release(ctx, tensor);
    }
  }
  ctx->tape.commits.count = 0;
  return status;
}

/* Checks that the operands have values, and puts any commit that they wait for first. */
static bool admit(etude_context *ctx, const etude_call *call, bool is_commit) {
  for (int index = 0; index < MAX_OPERANDS && !etude_failed(ctx); index++) {
    const etude_tensor *tensor = operand_at(call, index);
    if (!tensor || !tensor->storage || !etude_require_own(ctx, tensor)) continue;
    if (tensor->storage->lost)
      etude_reject(ctx, "%s: this %s has no value, because the run that was to compute it failed",
                   call->op->name, etude_describe(&tensor->layout).text);
    else if (tensor->storage->awaits_commit && !is_commit)
      etude_abandon(ctx, settle_commits(ctx, true));
  }
  return !etude_failed(ctx);
}

static void mark_overwritten(const etude_call *call) {
  for (int i = 0; i < ETUDE_MAX_OUTPUTS; i++)
    if (call->out[i]) call->out[i]->storage->version++;
}

static void refuse_write_in_trace(etude_context *ctx) {
  if (ctx->tracer)
    etude_reject(ctx, "a model that is being traced cannot write in place; make a new tensor, as "
                      "in x = x + y");
}

static bool has_sharded_operand(const etude_call *call) {
  for (int index = 0; index < MAX_OPERANDS; index++)
    if (operand_at(call, index) && etude_is_sharded(operand_at(call, index))) return true;
  return false;
}

etude_tensor *etude_record_again(etude_context *ctx, const etude_call *call, bool in_place) {
  if (!admit(ctx, call, false)) return etude_invalid(ctx);
  if (ctx->ranks.size > 1 && has_sharded_operand(call))
    return etude_record_sharded(ctx, call, in_place);
  etude_status status = append(ctx, call, in_place);
  if (!status && ctx->eager) status = etude_tape_run(ctx);
  return status ? etude_abandon(ctx, status) : call->out[0];
}

static etude_tensor *record(etude_context *ctx, const etude_call *call, bool in_place) {
  if (ctx->region && !etude_failed(ctx)) etude_region_note(ctx, call, in_place);
  return etude_record_again(ctx, call, in_place);
}

etude_tensor *etude_record(etude_context *ctx, const etude_call *call) {
  record(ctx, call, false);
  return etude_link(ctx, call);
}

etude_tensor *etude_record_in_place(etude_context *ctx, const etude_call *call) {
  refuse_write_in_trace(ctx);
  etude_tensor *result = record(ctx, call, true);
  if (!etude_failed(ctx)) mark_overwritten(call);
  return result;
}

etude_tensor *etude_record_commit(etude_context *ctx, const etude_call *call) {
  etude_tape *tape = &ctx->tape;
  if (tape->skips_commits) return call->out[0];
  refuse_write_in_trace(ctx);
  if (tape->commits.count >= MAX_NODES && !etude_failed(ctx))
    etude_abandon(ctx, settle_commits(ctx, true));
  if (!admit(ctx, call, true)) return etude_invalid(ctx);
  if (!ETUDE_RESERVE(&ctx->allocator, &tape->commits, 1))
    return etude_abandon(ctx, etude_out_of_memory(ctx, "the tape"));

  tape->commits.items[tape->commits.count++] = *call;
  for (int index = 0; index < MAX_OPERANDS; index++) {
    etude_tensor *tensor = etude_tensor_retain(operand_at(call, index));
    if (tensor && index >= ETUDE_MAX_INPUTS) tensor->storage->awaits_commit = true;
  }
  mark_overwritten(call);
  return call->out[0];
}

bool etude_tape_is_full(const etude_context *ctx) {
  return ctx->tape.nodes.count >= MAX_NODES || ctx->tape.uploaded_bytes >= MAX_UPLOADED_BYTES;
}

etude_status etude_flush(etude_context *ctx) {
  if (!ctx->tape.holds_commits) ETUDE_TRY(settle_commits(ctx, true));
  return etude_tape_run(ctx);
}

void etude_tape_drop_commits(etude_context *ctx) {
  settle_commits(ctx, false);
}

void etude_tape_release_collected(etude_context *ctx) {
  while (ctx->tape.collected) {
    etude_tensor *tensor = ctx->tape.collected;
    ctx->tape.collected = tensor->next_collected;
    tensor->references -= tensor->collected - 1;
    tensor->collected = 0;
    etude_tensor_release(ctx, tensor);
  }
}

void etude_tape_reset(etude_context *ctx, bool ran) {
  etude_tape *tape = &ctx->tape;
  if (!ran) settle_commits(ctx, false);
  etude_tape_release_collected(ctx);
  for (size_t i = 0; i < tape->buffers.count; i++) {
    etude_storage *storage = tape->buffers.items[i];
    storage->buffer = ETUDE_OFF_TAPE;
    if (!storage->address) storage->lost = true;
    etude_storage_free_if_unused(ctx, storage);
  }
  tape->nodes.count = tape->operands.count = tape->buffers.count = 0;
  tape->uploaded_bytes = tape->largest_bytes = 0;
  tape->has_collectives = false;
  tape->runs++;
}

void etude_tape_close(etude_context *ctx) {
  etude_tape *tape = &ctx->tape;
  etude_tape_reset(ctx, false);
  etude_free(&ctx->allocator, tape->nodes.items);
  etude_free(&ctx->allocator, tape->operands.items);
  etude_free(&ctx->allocator, tape->buffers.items);
  etude_free(&ctx->allocator, tape->commits.items);
  etude_free(&ctx->allocator, tape->bindings.items);
}

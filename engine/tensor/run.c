/* Runs the tape by its plan, and reports what the kernels found wrong. */
#include "distributed/collectives.h"
#include "tensor/context.h"

#include <inttypes.h>
#include <string.h>

enum { NO_BUFFER = -1 };

static etude_status explain_shortage(etude_context *ctx, size_t bytes) {
  const etude_tape *tape = &ctx->tape;
  etude_explain(&ctx->error,
                "out of memory: %s more are needed on the %s, beside %s of stored tensors",
                etude_describe_bytes((double)bytes).text, ctx->backend->name,
                etude_describe_bytes((double)ctx->pool.live_bytes).text);
  if (tape->largest_bytes)
    etude_explain(&ctx->error, "%s; the largest new tensor takes %s and comes from %s",
                  ctx->error.message, etude_describe_bytes((double)tape->largest_bytes).text,
                  etude_label_text(ctx, tape->largest_site));
  return ETUDE_ERR_MEMORY;
}

static char *take_block(etude_context *ctx, int *vacated, size_t bytes) {
  etude_tape *tape = &ctx->tape;
  for (int *link = vacated; *link != NO_BUFFER; link = &tape->bindings.items[*link].next_vacated) {
    etude_storage *owner = tape->buffers.items[*link];
    if (!etude_pool_same_block(owner->bytes, bytes)) continue;
    char *address = owner->address;
    owner->address = NULL;
    *link = tape->bindings.items[*link].next_vacated;
    return address;
  }
  return etude_pool_take(ctx, bytes);
}

/* Finds all memory before anything runs, so that a shortage leaves the weights untouched. Collected
 * tensors were planned as held, but nobody will read them: each passes its block on when done. */
static etude_status bind_buffers(etude_context *ctx, const etude_plan *plan) {
  etude_tape *tape = &ctx->tape;
  if (!etude_pool_reserve_arena(ctx, plan->arena_bytes))
    return explain_shortage(ctx, plan->arena_bytes);

  int vacated = NO_BUFFER;
  for (int i = 0; i < plan->event_count; i++) {
    const etude_lifetime_event *event = &plan->events[i];
    const etude_buffer_plan *buffer = &plan->buffers[event->buffer];
    if (buffer->home != ETUDE_HOME_POOL) continue;
    etude_storage *storage = tape->buffers.items[event->buffer];
    etude_binding *binding = &tape->bindings.items[event->buffer];
    if (event->begins) {
      binding->is_new = !storage->address;
      /* A lender's block is in use before its own first step, so it cannot be a vacated one. */
      if (binding->is_new)
        storage->address = buffer->lent ? etude_pool_take(ctx, storage->bytes)
                                        : take_block(ctx, &vacated, storage->bytes);
      if (!storage->address) return explain_shortage(ctx, storage->bytes);
      binding->address = storage->address;
    } else if (!storage->holders && !storage->loan.data) {
      binding->next_vacated = vacated;
      vacated = event->buffer;
    }
  }
  return ETUDE_OK;
}

static void give_back_new_blocks(etude_context *ctx) {
  for (size_t i = 0; i < ctx->tape.buffers.count; i++) {
    etude_storage *storage = ctx->tape.buffers.items[i];
    if (!ctx->tape.bindings.items[i].is_new || !storage->address) continue;
    etude_pool_give_back(ctx, storage->address, storage->bytes);
    storage->address = NULL;
  }
}

static char *address_of(const etude_context *ctx, const etude_plan *plan, int index) {
  const etude_buffer_plan *buffer = &plan->buffers[index];
  if (buffer->home == ETUDE_HOME_POOL) return ctx->tape.bindings.items[index].address;
  if (buffer->host == ETUDE_NO_HOST) return ctx->pool.arena + buffer->offset;
  return address_of(ctx, plan, buffer->host) + buffer->offset;
}

/* The plan says which buffer, and the tape where in it. */
static void *operand_address(const etude_context *ctx, const etude_plan *plan,
                             const etude_operand *planned, const etude_tape_operand *recorded) {
  if (planned->buffer < 0 || planned->transient) return NULL;
  return address_of(ctx, plan, planned->buffer) + recorded->offset;
}

static void write_arguments(const etude_context *ctx, const etude_plan *plan, int index,
                            etude_arguments *arguments) {
  const etude_task *task = &plan->tasks[index];
  const etude_node *node = &ctx->tape.nodes.items[plan->task_nodes[index]];
  const etude_tape_operand *operand = &ctx->tape.operands.items[node->first_operand];
  *arguments = (etude_arguments){.site = node->site};
  for (int i = 0; i < node->inputs; i++)
    arguments->in[i] = operand_address(ctx, plan, &task->in[i], operand++);
  for (int i = 0; i < node->outputs; i++)
    arguments->out[i] = operand_address(ctx, plan, &task->out[i], operand++);
  memcpy(arguments->scalars, node->scalars, sizeof arguments->scalars);
}

static etude_status launch_step(etude_context *ctx, const etude_plan *plan, const etude_step *step,
                                etude_communicator *communicator) {
  etude_arguments arguments[ETUDE_MAX_GROUP];
  for (int i = 0; i < step->tasks; i++)
    write_arguments(ctx, plan, step->first_task + i, &arguments[i]);
  const etude_task *task = &plan->tasks[step->first_task];
  if (task->kernel == ETUDE_KERNEL_COLLECTIVE)
    return etude_collective_launch(ctx, communicator, task, arguments);
  return ctx->backend->functions->launch(ctx->backend, step->prepared, arguments,
                                         ctx->pool.arena + step->workspace_offset);
}

static etude_status launch_steps(etude_context *ctx, const etude_plan *plan) {
  etude_tape *tape = &ctx->tape;
  tape->tasks_run += (uint64_t)plan->task_count;
  tape->launches += (uint64_t)plan->step_count;
  etude_communicator *communicator = NULL;
  if (tape->has_collectives) ETUDE_TRY(etude_ranks_communicator(ctx, &communicator));

  /* The host's collectives move only while they are polled. */
  const bool polls = communicator && !communicator->functions->join;
  for (const etude_step *step = plan->steps; step < plan->steps + plan->step_count; step++) {
    size_t unfinished = 0;
    double start = 0;
    if (ctx->timing.clock) ETUDE_TRY(etude_timing_before(ctx, step == plan->steps, &start));
    ETUDE_TRY(launch_step(ctx, plan, step, communicator));
    /* The clock's own wait for the device has no deadline. */
    if (ctx->timing.clock && communicator && !polls)
      ETUDE_TRY(etude_collectives_finish(ctx, communicator));
    if (ctx->timing.clock) ETUDE_TRY(etude_timing_after(ctx, plan, step, start));
    if (polls) ETUDE_TRY(communicator->functions->poll(communicator, &unfinished));
  }
  etude_backend *backend = ctx->backend;
  if (backend->functions->submit) ETUDE_TRY(backend->functions->submit(backend));
  return communicator ? etude_collectives_finish(ctx, communicator) : ETUDE_OK;
}

static etude_status plan_and_launch(etude_context *ctx) {
  etude_tape *tape = &ctx->tape;
  const etude_plan *plan = NULL;
  ETUDE_TRY(etude_plan_for_tape(ctx, &plan));
  etude_tape_release_collected(ctx);

  if (!ETUDE_RESERVE(&ctx->allocator, &tape->bindings, tape->buffers.count))
    return etude_out_of_memory(ctx, "the tape");
  memset(tape->bindings.items, 0, tape->buffers.count * sizeof *tape->bindings.items);
  etude_status status = bind_buffers(ctx, plan);
  if (!status) status = launch_steps(ctx, plan);
  if (status) give_back_new_blocks(ctx);
  return status;
}

etude_status etude_tape_run(etude_context *ctx) {
  const etude_status status = ctx->tape.nodes.count ? plan_and_launch(ctx) : ETUDE_OK;
  if (ctx->tape.has_collectives) (void)etude_ranks_break(ctx, status);
  etude_tape_reset(ctx, status == ETUDE_OK);
  return status;
}

static etude_status explain_fault(etude_context *ctx, const etude_fault *fault) {
  if (fault->kind == ETUDE_FAULT_NOT_FINITE)
    return etude_fail(&ctx->error, ETUDE_ERR_DATA,
                      "the gradient of %s is not finite, so %s changed no weights",
                      etude_label_text(ctx, fault->value), etude_label_text(ctx, fault->site));

  const bool is_label = fault->kind == ETUDE_FAULT_LABEL;
  return etude_fail(&ctx->error, ETUDE_ERR_DATA,
                    "%s: %s %" PRId64 " is out of range: there are %" PRId64 " %s, counted from 0",
                    etude_label_text(ctx, fault->site), is_label ? "label" : "index", fault->value,
                    fault->limit, is_label ? "classes" : "positions");
}

etude_status etude_wait(etude_context *ctx) {
  ETUDE_TRY(etude_flush(ctx));
  etude_fault fault = {0};
  ETUDE_TRY(ctx->backend->functions->wait(ctx->backend, &fault));
  ctx->reported_fault = fault.kind;
  return fault.kind ? explain_fault(ctx, &fault) : ETUDE_OK;
}

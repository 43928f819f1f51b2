#include "tensor/graph.h"

#include "tensor/context.h"

#include <string.h>

static void drop_extension(etude_context *ctx, etude_extension *extension) {
  for (size_t i = 0; i < extension->saved_count; i++)
    etude_tensor_release(ctx, extension->saved[i].value);
  extension->release(ctx, extension);
}

/* Pushes the origins that nothing else refers to onto `doomed`. */
static etude_origin *drop_contents(etude_context *ctx, etude_origin *origin, etude_origin *doomed) {
  if (origin->spent) return doomed;
  origin->spent = true;
  for (int i = 0; i < ETUDE_MAX_INPUTS; i++) etude_tensor_release(ctx, origin->in[i].value);
  for (int i = 0; i < ETUDE_MAX_OUTPUTS; i++) etude_tensor_release(ctx, origin->out[i].value);
  if (origin->extension) drop_extension(ctx, origin->extension);
  etude_region_release(ctx, origin->region);
  for (int i = 0; i < origin->edge_count; i++) {
    etude_origin *earlier = origin->edges[i].origin;
    etude_tensor_release(ctx, origin->edges[i].leaf);
    if (!earlier || --earlier->references) continue;
    earlier->next = doomed;
    doomed = earlier;
  }
  return doomed;
}

/* A loop, since a chain can be longer than the C stack is deep. */
void etude_origin_spend(etude_context *ctx, etude_origin *origin) {
  etude_origin *doomed = drop_contents(ctx, origin, NULL);
  while (doomed) {
    etude_origin *freed = doomed;
    doomed = drop_contents(ctx, freed, freed->next);
    etude_free(&ctx->allocator, freed);
  }
}

void etude_origin_release(etude_context *ctx, etude_origin *origin) {
  if (!origin || --origin->references) return;
  etude_origin_spend(ctx, origin);
  etude_free(&ctx->allocator, origin);
}

/* An alias has no origin, so saving an output makes no cycle. */
void etude_save(etude_context *ctx, etude_saved *saved, const etude_tensor *tensor) {
  if (!tensor) return;
  etude_tensor *alias = etude_region_stand_in(ctx, tensor);
  if (etude_failed(ctx)) return;
  saved->value = etude_tensor_retain(alias);
  saved->version = alias->storage ? alias->storage->version : 0;
}

static bool is_stale(const etude_tensor *tensor) {
  if (!tensor->storage || tensor->detached || etude_is_leaf(tensor)) return false;
  return tensor->history != tensor->storage->history;
}

bool etude_require_current(etude_context *ctx, const char *op, const etude_tensor *tensor) {
  if (is_stale(tensor))
    etude_reject(ctx,
                 "%s: this %s was overwritten through another view of it, so its gradient would "
                 "be wrong; take the view again after the write",
                 op, etude_describe(&tensor->layout).text);
  return !etude_failed(ctx);
}

static void connect(etude_context *ctx, etude_origin *origin, const etude_call *call) {
  unsigned needs = 0;
  for (int i = 0; i < origin->edge_count; i++) {
    etude_tensor *input = call->in[i];
    if (!input) continue;
    etude_edge *edge = &origin->edges[i];
    edge->layout = input->layout;
    edge->wanted = input->requires_grad;
    if (!edge->wanted) continue;

    needs |= call->op->needs[i];
    edge->origin = input->origin;
    if (edge->origin)
      edge->origin->references++;
    else
      edge->leaf = etude_tensor_retain(input);
  }
  for (int i = 0; i < ETUDE_MAX_INPUTS; i++)
    if (needs & ETUDE_INPUT(i)) etude_save(ctx, &origin->in[i], call->in[i]);
  for (int i = 0; i < ETUDE_MAX_OUTPUTS; i++)
    if (needs & ETUDE_OUTPUT(i)) etude_save(ctx, &origin->out[i], call->out[i]);
}

etude_tensor *etude_link(etude_context *ctx, const etude_call *call) {
  if (ctx->tracer && !etude_failed(ctx)) ctx->tracer->call(ctx, call);
  if (etude_failed(ctx)) return etude_invalid(ctx);
  etude_tensor *output = call->out[0];
  if (!ctx->grad_enabled || !call->op->gradient || !etude_dtype_is_float(output->layout.dtype))
    return output;

  int inputs = 0;
  bool wanted = false;
  for (int i = 0; i < ETUDE_MAX_INPUTS; i++) {
    if (!call->in[i]) continue;
    if (!etude_require_current(ctx, call->op->name, call->in[i])) return etude_invalid(ctx);
    inputs = i + 1;
    wanted = wanted || call->in[i]->requires_grad;
  }
  if (!wanted) return output;

  const size_t bytes = sizeof(etude_origin) + (size_t)inputs * sizeof(etude_edge);
  etude_origin *origin = etude_allocate(&ctx->allocator, 1, bytes);
  if (!origin) return etude_abandon(ctx, etude_out_of_memory(ctx, "the gradient graph"));
  origin->op = call->op;
  origin->attributes = call->attributes;
  memcpy(origin->scalars, call->scalars, sizeof origin->scalars);
  origin->region = etude_region_retain(ctx->region);
  origin->sequence = ctx->origins_made++;
  origin->references = 1;
  origin->edge_count = inputs;
  connect(ctx, origin, call);

  etude_origin_release(ctx, output->origin);
  output->origin = origin;
  output->requires_grad = true;
  output->detached = false;
  output->history = output->storage->history;
  return etude_failed(ctx) ? etude_invalid(ctx) : output;
}

etude_status etude_set_requires_grad(etude_context *ctx, etude_tensor *tensor, bool wanted) {
  if (wanted && !etude_dtype_is_float(tensor->layout.dtype))
    return etude_fail(&ctx->error, ETUDE_ERR_ARGUMENT,
                      "requires_grad: only floating-point tensors have gradients, but this is %s",
                      etude_describe(&tensor->layout).text);
  if (!wanted && tensor->origin)
    return etude_fail(&ctx->error, ETUDE_ERR_ARGUMENT,
                      "requires_grad: this tensor is the result of %s; call :detach() instead",
                      tensor->origin->op->name);
  tensor->requires_grad = wanted;
  return ETUDE_OK;
}

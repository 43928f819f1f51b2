#include "tensor/custom.h"

#include "tensor/context.h"
#include "tensor/graph.h"

#include <string.h>

typedef struct custom_node {
  etude_extension extension;
  etude_custom_call call;
  etude_saved saved[];
} custom_node;

static void release_node(etude_context *ctx, etude_extension *extension) {
  custom_node *node = (custom_node *)extension;
  node->call.release(node->call.user);
  etude_free(&ctx->allocator, node);
}

/* The user's code opens frames of its own, and may recover from a failure in one. */
static etude_status call_backward(etude_context *ctx, const custom_node *node, etude_tensor *dout,
                                  etude_tensor **given) {
  const size_t count = node->call.saved_count;
  etude_tensor **saved = etude_allocate(&ctx->allocator, count, sizeof(etude_tensor *));
  if (!saved) return etude_out_of_memory(ctx, "a gradient");
  for (size_t i = 0; i < count; i++) saved[i] = node->saved[i].value;

  const int depth = ctx->frames.depth;
  ctx->frames.depth = 0;
  const etude_status status = node->call.backward(ctx, node->call.user, dout, saved, count, given);
  ctx->frames.depth = depth;
  etude_free(&ctx->allocator, saved);
  return status;
}

static void gradient(etude_context *ctx, const etude_origin *origin, etude_tensor *dout,
                     etude_tensor **din) {
  const custom_node *node = (const custom_node *)origin->extension;
  etude_tensor *given[ETUDE_MAX_INPUTS] = {0};
  etude_abandon(ctx, call_backward(ctx, node, dout, given));

  for (int i = 0; i < ETUDE_MAX_INPUTS; i++) {
    if (given[i] && i < origin->edge_count && origin->edges[i].wanted) {
      const etude_layout *input = &origin->edges[i].layout;
      if (!etude_same_shape(&given[i]->layout, input))
        etude_reject(ctx, "%s: input %d is %s, but backward gave it a gradient of %s",
                     node->call.name, i + 1, etude_describe(input).text,
                     etude_describe(&given[i]->layout).text);
      din[i] = etude_alias(ctx, given[i], given[i]->layout, given[i]->offset);
    }
    etude_tensor_release(ctx, given[i]);
  }
}

static const etude_op custom_op = {.name = "a custom operator", .gradient = gradient};

etude_tensor *etude_link_custom(etude_context *ctx, const etude_custom_call *call,
                                etude_tensor *result) {
  etude_call link = {.op = &custom_op};
  memcpy(link.in, call->in, sizeof link.in);
  link.out[0] = etude_alias(ctx, result, result->layout, result->offset);
  link.out[0]->views_leaf = result->views_leaf || etude_is_leaf(result);
  etude_tensor *output = etude_link(ctx, &link);

  const size_t bytes = sizeof(custom_node) + call->saved_count * sizeof(etude_saved);
  custom_node *node = output->origin ? etude_allocate(&ctx->allocator, 1, bytes) : NULL;
  if (!node) {
    call->release(call->user);
    return output->origin ? etude_abandon(ctx, etude_out_of_memory(ctx, "the gradient graph"))
                          : output;
  }

  node->extension = (etude_extension){call->name, node->saved, call->saved_count, release_node};
  node->call = *call;
  output->origin->extension = &node->extension;
  for (size_t i = 0; i < call->saved_count; i++) etude_save(ctx, &node->saved[i], call->saved[i]);
  return etude_failed(ctx) ? etude_invalid(ctx) : output;
}

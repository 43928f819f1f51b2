/* Walks the gradient graph from the newest call to the oldest, recording each one's gradient. */
#include "distributed/shards.h"
#include "ops/view.h"
#include "tensor/graph.h"

#include <stdlib.h>

typedef ETUDE_LIST(etude_origin *) origin_list;

/* A graph of ordinary size stays on one tape. A longer one is run in parts, to bound its plans. */
enum { ORIGINS_IN_A_PART = 8192 };

static etude_status check_saved(etude_context *ctx, const etude_origin *origin,
                                const etude_saved *saved, size_t count) {
  const char *name = origin->extension ? origin->extension->name : origin->op->name;
  for (size_t i = 0; i < count; i++) {
    const etude_tensor *value = saved[i].value;
    if (value && value->storage && value->storage->version != saved[i].version)
      return etude_fail(&ctx->error, ETUDE_ERR_ARGUMENT,
                        "backward: the gradient of %s needs a %s that has since been overwritten "
                        "in place; write to a :clone() of it, or write after backward",
                        name, etude_describe(&value->layout).text);
  }
  return ETUDE_OK;
}

static etude_status enqueue(etude_context *ctx, origin_list *list, etude_origin *origin) {
  if (!origin || origin->queued) return ETUDE_OK;
  if (origin->spent)
    return etude_fail(&ctx->error, ETUDE_ERR_ARGUMENT,
                      "backward: an earlier backward has freed the graph of %s; compute the value "
                      "again, or :detach() what is carried from step to step",
                      origin->op->name);
  ETUDE_TRY(check_saved(ctx, origin, origin->in, ETUDE_MAX_INPUTS));
  ETUDE_TRY(check_saved(ctx, origin, origin->out, ETUDE_MAX_OUTPUTS));
  const etude_extension *extension = origin->extension;
  if (extension) ETUDE_TRY(check_saved(ctx, origin, extension->saved, extension->saved_count));
  const etude_region *checked = list->count ? list->items[list->count - 1]->region : NULL;
  if (origin->region && origin->region != checked)
    ETUDE_TRY(etude_region_check(ctx, origin->region));
  if (!ETUDE_RESERVE(&ctx->allocator, list, 1)) return etude_out_of_memory(ctx, "backward");
  origin->queued = true;
  origin->references++;
  list->items[list->count++] = origin;
  return ETUDE_OK;
}

static int newest_first(const void *a, const void *b) {
  const uint64_t first = (*(etude_origin *const *)a)->sequence;
  const uint64_t second = (*(etude_origin *const *)b)->sequence;
  return (first < second) - (first > second);
}

/* Checks the whole graph first, so that a mistake changes no gradient. */
static etude_status list_origins(etude_context *ctx, etude_origin *root, origin_list *list) {
  ETUDE_TRY(enqueue(ctx, list, root));
  for (size_t i = 0; i < list->count; i++) {
    const etude_origin *origin = list->items[i];
    for (int edge = 0; edge < origin->edge_count; edge++)
      ETUDE_TRY(enqueue(ctx, list, origin->edges[edge].origin));
  }
  if (list->count > 1) qsort(list->items, list->count, sizeof(etude_origin *), newest_first);
  return ETUDE_OK;
}

/* A gradient lies in memory like its leaf, so that optimizers can treat both as flat. */
static etude_layout grad_layout(const etude_tensor *leaf) {
  return etude_dense_like(&leaf->layout, leaf->layout.dtype, leaf->layout.shape);
}

void etude_store_grad(etude_context *ctx, etude_tensor *leaf, etude_tensor *gradient) {
  if (etude_failed(ctx)) return;
  if (gradient) gradient->is_gradient = gradient->storage->is_gradient = true;
  etude_tensor_store(ctx, &leaf->grad, gradient);
}

static bool is_unshared(const etude_tensor *tensor) {
  return tensor->references == 1 && tensor->storage->holders == 1;
}

/* `gradient` has a reference of the caller's. If that is all, the leaf takes it without a copy. */
static void add_to_leaf(etude_context *ctx, etude_tensor *leaf, etude_tensor *gradient) {
  if (!leaf->reached_in || leaf->reached_in + 1 < ctx->backward_passes) ctx->met_new_leaf = true;
  leaf->reached_in = ctx->backward_passes;

  const etude_frame frame = etude_frame_open(ctx);
  if (leaf->grad && leaf->grad->is_reduced && ctx->ranks.guards_reductions) {
    etude_reject(ctx, "backward: this gradient has been summed over the ranks already, so what is "
                      "added now would set them apart; add the term to state.loss instead");
  } else if (leaf->grad && !leaf->grad->storage->lost) {
    etude_update(ctx, ETUDE_MAP_ADD, leaf->grad, gradient);
  } else {
    const etude_layout layout = grad_layout(leaf);
    const bool fits =
        gradient->layout.dtype == layout.dtype && etude_same_placement(&gradient->layout, &layout);
    if (!is_unshared(gradient) || !fits || !etude_tensor_is_whole(gradient) ||
        etude_is_sharded(gradient))
      gradient = etude_copy_as(ctx, etude_gathered(ctx, gradient), layout);
    etude_store_grad(ctx, leaf, gradient);

    /* A collector may have left the graph as the leaf's last owner. The plan must not show it. */
    etude_tensor_release_collected(ctx, etude_tensor_retain(leaf));
  }
  etude_frame_close(ctx, frame);
}

static void add_to_origin(etude_context *ctx, etude_origin *origin, etude_tensor *gradient) {
  const etude_frame frame = etude_frame_open(ctx);
  if (origin->dout) gradient = etude_add(ctx, origin->dout, gradient);
  if (!etude_failed(ctx)) etude_tensor_store(ctx, &origin->dout, gradient);
  etude_frame_close(ctx, frame);
}

/* Leaves a reference in each din[i] that has a gradient. */
static void differentiate(etude_context *ctx, etude_origin *origin, etude_tensor **din) {
  const etude_frame frame = etude_frame_open(ctx);
  etude_tensor *raw[ETUDE_MAX_INPUTS] = {0};
  if (origin->region) etude_region_replay(ctx, origin->region);
  if (!etude_failed(ctx)) origin->op->gradient(ctx, origin, origin->dout, raw);
  for (int i = 0; i < origin->edge_count; i++) {
    const etude_edge *edge = &origin->edges[i];
    if (!edge->wanted || !raw[i]) continue;
    etude_tensor *summed = etude_sum_to(ctx, raw[i], &edge->layout);
    etude_tensor *gradient = etude_cast(ctx, summed, edge->layout.dtype);
    if (!etude_failed(ctx)) din[i] = etude_tensor_retain(gradient);
  }
  etude_frame_close(ctx, frame);
}

/* Slices of one tensor share one gradient, so that each costs its own size and not the whole's. */
static bool adds_in_place(etude_context *ctx, const etude_origin *origin) {
  const etude_origin *source = origin->edge_count == 1 ? origin->edges[0].origin : NULL;
  etude_tensor *total = source ? source->dout : NULL;
  if (!total || !is_unshared(total) || !etude_tensor_is_whole(total) || etude_is_sharded(total))
    return false;
  return etude_add_slice_gradient(ctx, origin, total);
}

static void pass_through(etude_context *ctx, etude_origin *origin) {
  etude_tensor *din[ETUDE_MAX_INPUTS] = {0};
  if (origin->dout && !adds_in_place(ctx, origin)) differentiate(ctx, origin, din);
  etude_tensor_store(ctx, &origin->dout, NULL);

  for (int i = 0; i < origin->edge_count; i++) {
    const etude_edge *edge = &origin->edges[i];
    if (!din[i]) continue;
    if (edge->origin)
      add_to_origin(ctx, edge->origin, din[i]);
    else if (edge->leaf->requires_grad)
      add_to_leaf(ctx, edge->leaf, din[i]);
    etude_tensor_release(ctx, din[i]);
  }
  etude_origin_spend(ctx, origin);
}

static etude_tensor *first_gradient(etude_context *ctx, etude_tensor *output, etude_tensor *seed) {
  if (!etude_require_current(ctx, "backward", output)) return etude_invalid(ctx);
  if (!output->requires_grad)
    return etude_reject(ctx, "backward: this tensor depends on nothing that requires a gradient; "
                             "was it detached, or computed under no_grad?");
  if (!seed && etude_numel(&output->layout) != 1)
    return etude_reject(ctx,
                        "backward: the tensor is %s; reduce it to one number, or pass its "
                        "gradient",
                        etude_describe(&output->layout).text);
  if (!seed) return etude_full(ctx, grad_layout(output), etude_integer(ctx, 1));
  if (!etude_same_shape(&seed->layout, &output->layout))
    return etude_reject(ctx, "backward: the tensor is %s but its gradient is %s",
                        etude_describe(&output->layout).text, etude_describe(&seed->layout).text);
  return etude_copy_as(ctx, seed, grad_layout(output));
}

/* Returns whether a leaf now awaits no more. */
static bool count_awaited(const etude_origin *origin, int change) {
  bool completes_a_leaf = false;
  for (int i = 0; i < origin->edge_count; i++) {
    etude_tensor *leaf = origin->edges[i].leaf;
    if (leaf) leaf->awaited_gradients += change;
    if (leaf && !leaf->awaited_gradients) completes_a_leaf = true;
  }
  return completes_a_leaf;
}

static void walk(etude_context *ctx, const origin_list *list, const etude_watcher *watcher) {
  for (size_t i = 0; watcher && i < list->count; i++) count_awaited(list->items[i], 1);
  for (size_t i = 0; i < list->count; i++) {
    etude_origin *origin = list->items[i];
    const bool completes_a_leaf = watcher && count_awaited(origin, -1);
    if (!etude_failed(ctx) && (i + 1) % ORIGINS_IN_A_PART == 0 && etude_tape_is_full(ctx))
      etude_abandon(ctx, etude_tape_run(ctx));
    if (!etude_failed(ctx)) pass_through(ctx, origin);
    if (!etude_failed(ctx) && completes_a_leaf) watcher->notice(watcher->user);
    etude_tensor_store(ctx, &origin->dout, NULL);
    origin->queued = false;
    etude_origin_release(ctx, origin);
  }
}

etude_status etude_backward_watched(etude_context *ctx, etude_tensor *output, etude_tensor *seed,
                                    const etude_watcher *watcher) {
  const etude_frame frame = etude_frame_open(ctx);
  ctx->grad_enabled = false;
  ctx->backward_passes++;
  ctx->met_new_leaf = false;
  origin_list list = {0};
  etude_tensor *gradient = first_gradient(ctx, output, seed);
  if (!etude_failed(ctx)) etude_abandon(ctx, list_origins(ctx, output->origin, &list));

  if (!etude_failed(ctx) && output->origin) add_to_origin(ctx, output->origin, gradient);
  if (!etude_failed(ctx) && !output->origin) add_to_leaf(ctx, output, gradient);
  walk(ctx, &list, watcher);
  etude_free(&ctx->allocator, list.items);
  return etude_frame_close(ctx, frame);
}

etude_status etude_backward(etude_context *ctx, etude_tensor *output, etude_tensor *seed) {
  return etude_backward_watched(ctx, output, seed, NULL);
}

etude_status etude_set_grad(etude_context *ctx, etude_tensor *leaf, etude_tensor *value) {
  const etude_frame frame = etude_frame_open(ctx);
  ctx->grad_enabled = false;
  if (value && leaf->origin)
    etude_reject(ctx, "grad: only leaves keep a gradient, but this is the result of %s",
                 leaf->origin->op->name);
  if (value && !etude_same_shape(&value->layout, &leaf->layout))
    etude_reject(ctx, "grad: the tensor is %s, so its gradient cannot be %s",
                 etude_describe(&leaf->layout).text, etude_describe(&value->layout).text);
  if (value) value = etude_copy_as(ctx, value, grad_layout(leaf));
  if (value && leaf->grad && !etude_failed(ctx)) value->is_reduced = leaf->grad->is_reduced;
  etude_store_grad(ctx, leaf, value);
  return etude_frame_close(ctx, frame);
}

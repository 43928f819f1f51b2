/* In-place writes. */
#include "ops/rules.h"

enum { OLD, NEW };

static void assign_gradient(etude_context *ctx, const etude_origin *node, etude_tensor *dy,
                            etude_tensor **din) {
  (void)ctx, (void)node;
  din[NEW] = dy;
}

static const etude_op assign_op = {.name = "an in-place write", .gradient = assign_gradient};

static bool carries_gradient(const etude_context *ctx, const etude_tensor *target,
                             const etude_tensor *source) {
  return ctx->grad_enabled && etude_dtype_is_float(target->layout.dtype) &&
         (target->requires_grad || source->requires_grad);
}

static bool check_write(etude_context *ctx, const etude_tensor *target,
                        const etude_tensor *source) {
  const etude_layout *layout = &target->layout;
  etude_layout shape = *layout;
  if (!etude_broadcast_shape(&shape, &source->layout) || !etude_same_shape(&shape, layout))
    etude_reject(ctx, "%s cannot be written into %s: it does not broadcast to that shape",
                 ETUDE_TYPE_OF(source), ETUDE_TYPE_OF(target));
  for (int axis = 0; axis < layout->rank; axis++)
    if (layout->shape[axis] > 1 && layout->strides[axis] == 0)
      etude_reject(ctx, "an expanded tensor repeats its elements, so it cannot be written in "
                        "place; call :clone() first");
  if (ctx->grad_enabled) etude_require_current(ctx, assign_op.name, target);
  if (etude_failed(ctx) || !carries_gradient(ctx, target, source)) return !etude_failed(ctx);

  if (etude_is_leaf(target) || target->views_leaf)
    etude_reject(ctx, "a tensor that requires a gradient can be written in place only inside "
                      "etude.no_grad()");
  else if (!etude_tensor_is_whole(target))
    etude_reject(ctx, "gradients cannot flow through a write into part of a tensor; build the "
                      "result with etude.cat or etude.where, or write inside etude.no_grad()");
  return !etude_failed(ctx);
}

/* A kernel may read the very elements that it writes, but no others of that storage. */
static etude_tensor *without_overlap(etude_context *ctx, etude_tensor *source,
                                     const etude_tensor *target) {
  if (source->storage != target->storage) return source;
  const bool identical =
      source->offset == target->offset && etude_same_placement(&source->layout, &target->layout);
  return identical ? source : etude_clone(ctx, source);
}

etude_tensor *etude_assign(etude_context *ctx, etude_tensor *target, etude_tensor *source) {
  if (!check_write(ctx, target, source)) return etude_invalid(ctx);
  source = without_overlap(ctx, source, target);

  if (carries_gradient(ctx, target, source)) {
    etude_link(ctx, &(etude_call){.op = &assign_op, .in = {target, source}, .out = {target}});
    if (!etude_failed(ctx)) target->history = ++target->storage->history;
  }
  return etude_record_in_place(ctx, &(etude_call){
                                        .op = etude_map_op(ETUDE_MAP_COPY),
                                        .attributes.variant = ETUDE_MAP_COPY,
                                        .in = {source},
                                        .out = {target},
                                    });
}

etude_tensor *etude_update(etude_context *ctx, etude_map_function function, etude_tensor *target,
                           etude_tensor *other) {
  if (!check_write(ctx, target, other)) return etude_invalid(ctx);
  const etude_dtype dtype = target->layout.dtype;

  /* The gradient may need the old value, which a copy keeps. */
  if (carries_gradient(ctx, target, other))
    return etude_assign(ctx, target,
                        etude_map(ctx, function, etude_clone(ctx, target), other, NULL));

  if (etude_dtype_is_float(dtype) && (etude_is_number(other) || other->layout.dtype == dtype))
    return etude_record_in_place(ctx, &(etude_call){
                                          .op = etude_map_op(function),
                                          .attributes.variant = (int32_t)function,
                                          .in = {target, without_overlap(ctx, other, target)},
                                          .out = {target},
                                      });

  etude_tensor *result = etude_map(ctx, function, target, other, NULL);
  if (etude_dtype_is_float(result->layout.dtype) && !etude_dtype_is_float(dtype))
    return etude_reject(ctx, "%s: the result is %s, which cannot be stored in place in %s",
                        etude_map_op(function)->name, ETUDE_TYPE_OF(result), ETUDE_TYPE_OF(target));
  return etude_assign(ctx, target, result);
}

etude_tensor *etude_rearrange(etude_context *ctx, etude_tensor *leaf, etude_layout layout) {
  if (leaf->origin)
    return etude_reject(ctx, "only a leaf can be rearranged, but this is the result of %s",
                        leaf->origin->op->name);
  if (leaf->requires_grad && !etude_dtype_is_float(layout.dtype))
    return etude_reject(ctx, "a tensor that requires a gradient cannot become %s",
                        etude_dtype_names[layout.dtype]);
  if (leaf->layout.dtype == layout.dtype && etude_same_placement(&leaf->layout, &layout))
    return leaf;
  if (leaf->is_gradient)
    return etude_reject(ctx, "a gradient has the type and the order of its tensor; rearrange that "
                             "tensor, and the gradient follows");

  etude_tensor *copy = etude_copy_as(ctx, etude_detach(ctx, leaf), layout);
  etude_tensor *grad = leaf->grad ? etude_copy_as(ctx, leaf->grad, layout) : NULL;
  if (etude_failed(ctx)) return etude_invalid(ctx);

  /* The copy leaves with the old storage when the frame closes. */
  etude_storage *old = leaf->storage;
  leaf->storage = copy->storage;
  copy->storage = old;
  leaf->layout = layout;
  leaf->offset = 0;
  leaf->history = 0;
  etude_store_grad(ctx, leaf, grad);
  return leaf;
}

/* Views that reorder, repeat or pick out elements. */
#include "ops/view.h"

etude_tensor *etude_link_view(etude_context *ctx, etude_call *call, etude_layout layout,
                              int64_t skip) {
  const etude_tensor *x = call->in[0];
  etude_tensor *view = etude_alias(ctx, x, layout, x->offset + skip);
  if (etude_failed(ctx)) return view;
  view->views_leaf = x->views_leaf || etude_is_leaf(x);
  view->detached = x->detached || !ctx->grad_enabled;
  view->history = x->history;
  call->out[0] = view;
  return etude_link(ctx, call);
}

etude_tensor *etude_detach(etude_context *ctx, etude_tensor *x) {
  return etude_alias(ctx, x, x->layout, x->offset);
}

/* The inverse order travels in the call's first scalar, a byte to an axis. */
static void permute_gradient(etude_context *ctx, const etude_origin *node, etude_tensor *dy,
                             etude_tensor **din) {
  int inverse[ETUDE_MAX_RANK];
  for (int axis = 0; axis < ETUDE_MAX_RANK; axis++)
    inverse[axis] = (uint8_t)(node->scalars[0].bits >> (8 * axis));
  din[0] = etude_permute_axes(ctx, dy, inverse);
}

static const etude_op permute_op = {.name = "permute", .gradient = permute_gradient};

etude_tensor *etude_permute_axes(etude_context *ctx, etude_tensor *x, const int *axes) {
  etude_call call = {.op = &permute_op, .in = {x}, .scalars = {{.bits = 0}}};
  etude_layout layout = x->layout;
  unsigned seen = 0;
  for (int axis = 0; axis < layout.rank; axis++) {
    const int source = axes[axis];
    if (seen & 1U << source)
      return etude_reject(ctx, "permute: axis %d is given twice", source + 1);
    seen |= 1U << source;
    layout.shape[axis] = x->layout.shape[source];
    layout.strides[axis] = x->layout.strides[source];
    call.scalars[0].bits |= (uint64_t)axis << (8 * source);
  }
  return etude_link_view(ctx, &call, layout, 0);
}

etude_tensor *etude_transpose(etude_context *ctx, etude_tensor *x, int first, int second) {
  if (etude_failed(ctx)) return etude_invalid(ctx);
  int axes[ETUDE_MAX_RANK];
  for (int axis = 0; axis < ETUDE_MAX_RANK; axis++) axes[axis] = axis;
  axes[first] = second;
  axes[second] = first;
  return etude_permute_axes(ctx, x, axes);
}

etude_tensor *etude_move_axis(etude_context *ctx, etude_tensor *x, int from, int to) {
  if (etude_failed(ctx) || from == to) return x;
  int axes[ETUDE_MAX_RANK];
  for (int axis = 0; axis < ETUDE_MAX_RANK; axis++) {
    const int without_moved = axis - (axis > to);
    axes[axis] = axis == to ? from : without_moved + (without_moved >= from);
  }
  return etude_permute_axes(ctx, x, axes);
}

static void expand_gradient(etude_context *ctx, const etude_origin *node, etude_tensor *dy,
                            etude_tensor **din) {
  din[0] = etude_sum_to(ctx, dy, &node->edges[0].layout);
}

static const etude_op expand_op = {.name = "expand", .gradient = expand_gradient};

etude_tensor *etude_expand(etude_context *ctx, etude_tensor *x, int rank, const int64_t *shape) {
  const etude_layout *own = &x->layout;
  etude_layout layout = etude_row_major(own->dtype, rank, shape);
  bool fits = rank >= own->rank;
  for (int axis = 0; fits && axis < rank; axis++) {
    const int source = axis - (rank - own->rank);
    const int64_t size = source >= 0 ? own->shape[source] : 1;
    if (shape[axis] == -1 && source >= 0) layout.shape[axis] = size;
    fits = layout.shape[axis] >= 0 && (size == 1 || size == layout.shape[axis]);
    layout.strides[axis] = size == 1 ? 0 : own->strides[source];
  }
  if (!fits)
    return etude_reject(ctx, "expand: %s cannot become %s; only axes of size 1 can grow",
                        ETUDE_TYPE_OF(x), etude_describe(&layout).text);
  if (!etude_require_room(ctx, &layout)) return etude_invalid(ctx);
  return etude_link_view(ctx, &(etude_call){.op = &expand_op, .in = {x}}, layout, 0);
}

enum { START, STEP };

static etude_tensor *slice_again(etude_context *ctx, const etude_origin *node, etude_tensor *whole,
                                 const etude_tensor *dy) {
  const int axis = node->attributes.axis;
  return etude_slice(ctx, whole, axis, node->scalars[START].integer, dy->layout.shape[axis],
                     node->scalars[STEP].integer);
}

static void slice_gradient(etude_context *ctx, const etude_origin *node, etude_tensor *dy,
                           etude_tensor **din) {
  din[0] = etude_zeros_like(ctx, &node->edges[0].layout);
  etude_assign(ctx, slice_again(ctx, node, din[0], dy), dy);
}

static const etude_op slice_op = {.name = "slice", .gradient = slice_gradient};

bool etude_add_slice_gradient(etude_context *ctx, const etude_origin *node, etude_tensor *total) {
  if (node->op != &slice_op) return false;
  const etude_frame frame = etude_frame_open(ctx);
  etude_update(ctx, ETUDE_MAP_ADD, slice_again(ctx, node, total, node->dout), node->dout);
  etude_frame_close(ctx, frame);
  return true;
}

etude_tensor *etude_slice(etude_context *ctx, etude_tensor *x, int axis, int64_t start,
                          int64_t count, int64_t step) {
  etude_call call = {
      .op = &slice_op,
      .attributes.axis = axis,
      .in = {x},
      .scalars = {{.integer = start}, {.integer = step}},
  };
  etude_layout layout = x->layout;
  layout.shape[axis] = count;
  if (count > 1) layout.strides[axis] *= step;
  const int64_t skip = etude_numel(&layout) ? start * x->layout.strides[axis] : 0;
  return etude_link_view(ctx, &call, layout, skip);
}

etude_tensor *etude_select(etude_context *ctx, etude_tensor *x, int axis, int64_t position) {
  return etude_squeeze(ctx, etude_slice(ctx, x, axis, position, 1, 1), 1U << axis);
}

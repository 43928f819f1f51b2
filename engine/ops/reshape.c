/* The same elements, in the same row-major order, under another shape. */
#include "ops/view.h"

static void reshape_gradient(etude_context *ctx, const etude_origin *node, etude_tensor *dy,
                             etude_tensor **din) {
  const etude_layout *layout = &node->edges[0].layout;
  din[0] = etude_reshape(ctx, dy, layout->rank, layout->shape);
}

static const etude_op reshape_op = {.name = "reshape", .gradient = reshape_gradient};

static etude_tensor *link_reshape(etude_context *ctx, etude_tensor *x, etude_layout layout) {
  return etude_link_view(ctx, &(etude_call){.op = &reshape_op, .in = {x}}, layout, 0);
}

/* Works out a size of -1. */
static bool resolve_shape(etude_context *ctx, const etude_tensor *x, int rank, const int64_t *shape,
                          etude_layout *layout) {
  *layout = etude_row_major(x->layout.dtype, rank, shape);
  int unknown = -1;
  int64_t known = 1;
  bool sound = true;
  for (int axis = 0; axis < rank && sound; axis++) {
    if (shape[axis] == -1 && unknown < 0)
      unknown = axis;
    else
      sound = shape[axis] >= 0 && !__builtin_mul_overflow(known, shape[axis], &known);
  }

  const int64_t count = etude_numel(&x->layout);
  if (!sound || (unknown < 0 ? known != count : known == 0 || count % known != 0)) {
    etude_reject(ctx, "reshape: %s has %" PRId64 " elements, so it cannot become %s",
                 ETUDE_TYPE_OF(x), count, etude_describe(layout).text);
    return false;
  }
  if (unknown >= 0) layout->shape[unknown] = count / known;
  *layout = etude_row_major(layout->dtype, rank, layout->shape);
  return etude_require_room(ctx, layout);
}

/* Going from the last axis, each run of x's axes without gaps must split exactly into new axes. */
static bool find_strides(const etude_layout *own, etude_layout *layout) {
  if (etude_numel(own) <= 1) return true;
  int axis = layout->rank - 1;
  for (int source = own->rank - 1; source >= 0;) {
    while (source >= 0 && own->shape[source] == 1) source--;
    if (source < 0) break;
    const int64_t stride = own->strides[source];
    int64_t run = own->shape[source--];
    while (source >= 0 && (own->shape[source] == 1 || own->strides[source] == stride * run))
      run *= own->shape[source--];

    int64_t covered = 1;
    for (; axis >= 0 && covered < run; axis--) {
      layout->strides[axis] = stride * covered;
      covered *= layout->shape[axis];
    }
    if (covered != run) return false;
  }
  return true;
}

etude_tensor *etude_view(etude_context *ctx, etude_tensor *x, int rank, const int64_t *shape) {
  etude_layout layout;
  if (!resolve_shape(ctx, x, rank, shape, &layout)) return etude_invalid(ctx);
  if (!find_strides(&x->layout, &layout))
    return etude_reject(ctx,
                        "view: this %s does not lie in memory so that it can be seen as %s; "
                        "call :reshape(), which copies",
                        ETUDE_TYPE_OF(x), etude_describe(&layout).text);
  return link_reshape(ctx, x, layout);
}

etude_tensor *etude_reshape(etude_context *ctx, etude_tensor *x, int rank, const int64_t *shape) {
  etude_layout layout;
  if (!resolve_shape(ctx, x, rank, shape, &layout)) return etude_invalid(ctx);
  if (etude_same_shape(&x->layout, &layout)) return x;

  etude_layout strided = layout;
  if (find_strides(&x->layout, &strided)) return link_reshape(ctx, x, strided);
  return link_reshape(ctx, etude_as_row_major(ctx, x), layout);
}

etude_tensor *etude_unsqueeze(etude_context *ctx, etude_tensor *x, int axis) {
  if (etude_failed(ctx)) return etude_invalid(ctx);
  etude_layout layout = x->layout;
  if (layout.rank == ETUDE_MAX_RANK)
    return etude_reject(ctx, "a tensor has at most %d axes, so %s can get no more", ETUDE_MAX_RANK,
                        ETUDE_TYPE_OF(x));
  for (int later = layout.rank++; later > axis; later--) {
    layout.shape[later] = layout.shape[later - 1];
    layout.strides[later] = layout.strides[later - 1];
  }
  layout.shape[axis] = layout.strides[axis] = 1;
  return link_reshape(ctx, x, layout);
}

etude_tensor *etude_squeeze(etude_context *ctx, etude_tensor *x, unsigned axes) {
  etude_layout layout = {.dtype = x->layout.dtype};
  for (int axis = 0; axis < x->layout.rank; axis++) {
    if (!(axes & 1U << axis)) {
      layout.shape[layout.rank] = x->layout.shape[axis];
      layout.strides[layout.rank++] = x->layout.strides[axis];
    } else if (x->layout.shape[axis] != 1) {
      return etude_reject(ctx, "squeeze: axis %d of %s does not have size 1", axis + 1,
                          ETUDE_TYPE_OF(x));
    }
  }
  return link_reshape(ctx, x, layout);
}

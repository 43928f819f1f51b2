/* Joins tensors by writing each into its own part of a new one. */
#include "ops/rules.h"

enum { SO_FAR, PIECE };

/* The parts do not overlap, so the earlier pieces can pick theirs from the whole gradient. */
static void place_gradient(etude_context *ctx, const etude_origin *node, etude_tensor *dy,
                           etude_tensor **din) {
  const int axis = node->attributes.axis;
  din[SO_FAR] = dy;
  din[PIECE] = etude_slice(ctx, dy, axis, node->scalars[0].integer,
                           node->edges[PIECE].layout.shape[axis], 1);
}

static const etude_op place_op = {.name = "cat", .gradient = place_gradient};

static void place(etude_context *ctx, etude_tensor *whole, etude_tensor *piece, int axis,
                  int64_t start) {
  const etude_frame frame = etude_frame_open(ctx);
  etude_link(ctx, &(etude_call){
                      .op = &place_op,
                      .attributes.axis = axis,
                      .in = {whole, piece},
                      .out = {whole},
                      .scalars = {{.integer = start}},
                  });
  ctx->grad_enabled = false;
  etude_tracer *tracer = ctx->tracer; /* the link has told it all */
  ctx->tracer = NULL;
  if (!etude_failed(ctx))
    etude_assign(ctx, etude_slice(ctx, whole, axis, start, piece->layout.shape[axis], 1), piece);
  ctx->tracer = tracer;
  etude_frame_close(ctx, frame);
}

etude_tensor *etude_cat(etude_context *ctx, etude_tensor *const *pieces, size_t count, int axis) {
  etude_layout shape = pieces[0]->layout;
  int64_t length = 0;
  for (size_t i = 0; i < count; i++) {
    shape.shape[axis] = pieces[i]->layout.shape[axis];
    if (!etude_same_shape(&shape, &pieces[i]->layout))
      return etude_reject(ctx, "cat: piece 1 is %s but piece %zu is %s; only axis %d may differ",
                          ETUDE_TYPE_OF(pieces[0]), i + 1, ETUDE_TYPE_OF(pieces[i]), axis + 1);
    length += shape.shape[axis];
  }
  shape.shape[axis] = length;

  const etude_dtype dtype = etude_common_type(pieces, count);
  etude_tensor *whole = etude_new(ctx, etude_dense_like(&pieces[0]->layout, dtype, shape.shape));
  int64_t start = 0;
  for (size_t i = 0; i < count && !etude_failed(ctx); i++) {
    place(ctx, whole, pieces[i], axis, start);
    start += pieces[i]->layout.shape[axis];
  }
  return etude_failed(ctx) ? etude_invalid(ctx) : whole;
}

etude_tensor *etude_stack(etude_context *ctx, etude_tensor *const *pieces, size_t count, int axis) {
  for (size_t i = 1; i < count; i++)
    if (!etude_same_shape(&pieces[0]->layout, &pieces[i]->layout))
      return etude_reject(ctx, "stack: piece 1 is %s but piece %zu is %s; the shapes must match",
                          ETUDE_TYPE_OF(pieces[0]), i + 1, ETUDE_TYPE_OF(pieces[i]));

  etude_layout model = etude_unsqueeze(ctx, pieces[0], axis)->layout;
  if (etude_failed(ctx)) return etude_invalid(ctx);
  model.shape[axis] = (int64_t)count;
  model.strides[axis] = axis == 0 ? INT64_MAX : 0; /* rows of a batch lie one after another */
  const etude_dtype dtype = etude_common_type(pieces, count);
  etude_tensor *whole = etude_new(ctx, etude_dense_like(&model, dtype, model.shape));
  for (size_t i = 0; i < count && !etude_failed(ctx); i++)
    place(ctx, whole, etude_unsqueeze(ctx, pieces[i], axis), axis, (int64_t)i);
  return etude_failed(ctx) ? etude_invalid(ctx) : whole;
}

/* The gradient graph. It outlives the tape: what a gradient needs stays held until backward. */
#ifndef ETUDE_TENSOR_GRAPH_H
#define ETUDE_TENSOR_GRAPH_H

#include "tensor/op.h"
#include "tensor/recompute.h"

typedef struct etude_saved {
  etude_tensor *value; /* NULL unless a wanted gradient needs it */
  uint64_t version;
} etude_saved;

typedef struct etude_edge {
  etude_layout layout;
  bool wanted; /* if so, the gradient goes to one of the next two */
  etude_origin *origin;
  etude_tensor *leaf;
} etude_edge;

/** What an operator with a gradient of the user's adds to its origin: see custom.h. */
typedef struct etude_extension {
  const char *name;
  etude_saved *saved;
  size_t saved_count;
  void (*release)(etude_context *ctx, struct etude_extension *extension);
} etude_extension;

/** The call that a tensor came from. */
struct etude_origin {
  const etude_op *op;
  etude_attributes attributes;
  etude_scalar scalars[ETUDE_MAX_SCALARS];
  etude_saved in[ETUDE_MAX_INPUTS], out[ETUDE_MAX_OUTPUTS];
  etude_region *region;       /* that is to compute the saved values again, or NULL */
  etude_extension *extension; /* or NULL */
  uint64_t sequence;
  int references;
  bool spent; /* backward has passed through, and freed its values and edges */

  bool queued;        /* during backward */
  etude_tensor *dout; /* likewise */
  etude_origin *next; /* while being freed */

  int edge_count;
  etude_edge edges[]; /* one for each input */
};

/** Makes the call the origin of its output 0, if gradients are on and an input requires one. Needs
 * a frame, and returns that output. Views use it alone, as they put nothing on the tape. */
etude_tensor *etude_link(etude_context *ctx, const etude_call *call);

/** Holds a value, which may be NULL, for a gradient. Needs a frame. */
void etude_save(etude_context *ctx, etude_saved *saved, const etude_tensor *tensor);

/** Fails the frame if a write that gradients flow through has reached the tensor's elements by
 *  another view, so that its origin no longer tells where they came from. */
bool etude_require_current(etude_context *ctx, const char *op, const etude_tensor *tensor);

/** Accepts NULL. */
void etude_origin_release(etude_context *ctx, etude_origin *origin);

/** Frees the saved values and the edges. */
void etude_origin_spend(etude_context *ctx, etude_origin *origin);

/** Makes a floating-point leaf require a gradient, or stop requiring one. */
etude_status etude_set_requires_grad(etude_context *ctx, etude_tensor *tensor, bool wanted);

/** Records the gradients of `output`, adds them to the leaves' `grad`, and frees the graph. `seed`
 * is the gradient of `output` itself, and may be NULL if that has one element. */
etude_status etude_backward(etude_context *ctx, etude_tensor *output, etude_tensor *seed);

/** Is called inside backward's frame whenever a leaf's `awaited_gradients` has come down to 0. */
typedef struct etude_watcher {
  void (*notice)(void *user);
  void *user;
} etude_watcher;

/** The same, with a watcher, which may be NULL. */
etude_status etude_backward_watched(etude_context *ctx, etude_tensor *output, etude_tensor *seed,
                                    const etude_watcher *watcher);

/** Makes `gradient`, which lies like the leaf or is NULL, its own, unless the frame has failed. */
void etude_store_grad(etude_context *ctx, etude_tensor *leaf, etude_tensor *gradient);

/** Replaces a leaf's gradient by a copy of `value`, or by none. */
etude_status etude_set_grad(etude_context *ctx, etude_tensor *leaf, etude_tensor *value);

#endif

/* A tensor is a view of a storage, and a place in the gradient graph. Both are counted. */
#ifndef ETUDE_TENSOR_TENSOR_H
#define ETUDE_TENSOR_TENSOR_H

#include "backend.h"
#include "etude/tensor.h"

typedef struct etude_origin etude_origin;

enum { ETUDE_OFF_TAPE = -1 };

typedef struct etude_loan {
  char *data;
  etude_release_function *release; /* may be NULL */
  void *user;
} etude_loan;

/** A storage that no tensor holds when the tape runs gets no address: it lives in the arena. */
typedef struct etude_storage {
  const etude_context *owner;
  char *address; /* on the device; NULL until the tape has written it */
  size_t bytes;
  etude_tensor *part; /* in place of an address, if it is sharded: see distributed/shards.h */
  etude_loan loan;    /* if the address is not the pool's */
  int holders;
  int buffer;       /* its number on the tape, or ETUDE_OFF_TAPE */
  uint64_t version; /* counts in-place writes */
  uint64_t history; /* counts those among them that gradients flow through */
  bool awaits_commit;
  bool is_gradient;           /* was made a leaf's `grad` */
  bool lost;                  /* the run that was to write it failed */
  uint64_t made_in;           /* the region that made it, or 0: see recompute.h */
  struct etude_storage *twin; /* while that region is open */
  struct etude_storage *older, *newer;
} etude_storage;

struct etude_tensor {
  etude_layout layout;
  etude_storage *storage; /* NULL for a plain number, which only element-wise operators take */
  int64_t offset;         /* in elements */
  etude_scalar number;
  int references;

  bool requires_grad;
  bool views_leaf;      /* shares its storage with a leaf that requires a gradient */
  bool is_gradient;     /* was made a leaf's `grad`, so it must go on lying like that leaf */
  bool detached;        /* deliberately cut off from its storage's history */
  uint64_t history;     /* the storage's, when `origin` was last right */
  etude_origin *origin; /* NULL for a leaf */
  etude_tensor *grad;   /* of a leaf */
  uint64_t reached_in;  /* of a leaf: the last backward pass that reached it, from 1 */
  etude_tensor *count;  /* of a built-in loss: how much it is the mean of */

  int awaited_gradients; /* of a leaf, during a watched backward: how many have yet to come */
  uint64_t reduced_in;   /* of a leaf: the last backward pass whose reducer had it */
  bool is_reduced;       /* of a gradient: it is the sum over all ranks */

  uint64_t traced_in; /* the trace that knows it, or 0 */
  size_t traced_as;   /* its number there */

  int collected; /* references to drop after the tape is planned */
  etude_tensor *next_collected;
};

/** Drops a reference at a moment that a garbage collector chose. The planner still counts the
 * tensor as held, so that the moment changes no plan. Accepts NULL. */
void etude_tensor_release_collected(etude_context *ctx, etude_tensor *tensor);

/** Makes *slot hold `tensor`, or nothing, and drops what it held. */
void etude_tensor_store(etude_context *ctx, etude_tensor **slot, etude_tensor *tensor);

/** Frees a storage that neither a tensor nor the tape refers to. */
void etude_storage_free_if_unused(etude_context *ctx, etude_storage *storage);

static inline bool etude_is_number(const etude_tensor *tensor) {
  return !tensor->storage;
}

static inline bool etude_is_leaf(const etude_tensor *tensor) {
  return tensor->requires_grad && !tensor->origin;
}

static inline size_t etude_tensor_bytes(const etude_tensor *tensor) {
  return (size_t)etude_numel(&tensor->layout) * etude_dtype_bytes(tensor->layout.dtype);
}

/** Whether it shows each element of its storage exactly once. */
bool etude_tensor_is_whole(const etude_tensor *tensor);

/** Fails the frame if the tensor is another context's. */
bool etude_require_own(etude_context *ctx, const etude_tensor *tensor);

/** Fails the frame if a tensor of this shape could never fit on the device. */
bool etude_require_room(etude_context *ctx, const etude_layout *layout);

/* These return values of the open frame: see frame.h. */

/** A dense tensor with new storage, which the caller must have the tape write. */
etude_tensor *etude_new(etude_context *ctx, etude_layout layout);

/** Another view of `source`'s storage, outside the gradient graph. */
etude_tensor *etude_alias(etude_context *ctx, const etude_tensor *source, etude_layout layout,
                          int64_t offset);

etude_tensor *etude_real(etude_context *ctx, double value);
etude_tensor *etude_integer(etude_context *ctx, int64_t value);
etude_tensor *etude_boolean(etude_context *ctx, bool value);

#endif

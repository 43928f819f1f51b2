/* Operators whose gradient is the user's code. */
#ifndef ETUDE_TENSOR_CUSTOM_H
#define ETUDE_TENSOR_CUSTOM_H

#include "tensor/op.h"

typedef struct etude_custom_call {
  const char *name; /* lasts until `release` */
  etude_tensor *in[ETUDE_MAX_INPUTS];
  etude_tensor *const *saved; /* what `backward` will need */
  size_t saved_count;

  /** Called outside any frame, without gradients. It borrows `dout` and the saved values, and
   *  leaves a reference, or NULL, in each din[i], whatever it returns. */
  etude_status (*backward)(etude_context *ctx, void *user, etude_tensor *dout,
                           etude_tensor *const *saved, size_t saved_count, etude_tensor **din);
  /** Called once: when the graph is freed, or at once if no gradient can be asked for. */
  void (*release)(void *user);
  void *user;
} etude_custom_call;

/** Returns a view of `result`, which was computed without gradients, as the call's output. Needs a
 *  frame. */
etude_tensor *etude_link_custom(etude_context *ctx, const etude_custom_call *call,
                                etude_tensor *result);

#endif

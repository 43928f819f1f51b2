#include "ops/rules.h"

#include <string.h>

static etude_tensor *record(etude_context *ctx, etude_tensor *x, const etude_scalar *scalars);

/* The same key gives the same mask, so none is stored. */
static void gradient(etude_context *ctx, const etude_origin *node, etude_tensor *dy,
                     etude_tensor **din) {
  din[0] = record(ctx, dy, node->scalars);
}

static const etude_op dropout_op = {
    .name = "dropout",
    .kernel = ETUDE_KERNEL_DROPOUT,
    .gradient = gradient,
};

static etude_tensor *record(etude_context *ctx, etude_tensor *x, const etude_scalar *scalars) {
  x = etude_as_dense(ctx, x);
  etude_call call = {.op = &dropout_op, .in = {x}, .out = {etude_new(ctx, x->layout)}};
  memcpy(call.scalars, scalars, sizeof call.scalars);
  return etude_record(ctx, &call);
}

etude_tensor *etude_dropout(etude_context *ctx, etude_tensor *x, double p, uint64_t stream) {
  if (!(p >= 0 && p <= 1)) return etude_reject(ctx, "dropout: p must be from 0 to 1");
  if (!etude_require_float(ctx, "dropout", x)) return etude_invalid(ctx);
  if (p == 0) return x;

  const etude_scalar scalars[ETUDE_MAX_SCALARS] = {
      {.bits = etude_random_key(ctx, stream)},
      {.bits = etude_random_first_element(ctx, &x->layout)},
      {.real = p},
  };
  return record(ctx, x, scalars);
}

/* What the engine knows about an operator, and one call of it. */
#ifndef ETUDE_TENSOR_OP_H
#define ETUDE_TENSOR_OP_H

#include "tensor/tensor.h"

#define ETUDE_INPUT(index) (1U << (index))
#define ETUDE_OUTPUT(index) (1U << (ETUDE_MAX_INPUTS + (index)))

/** Sets din[i] for each wanted input, by recording operators like any other code. The engine sums a
 *  result down to the input's shape and casts it to its type. Only output 0 has a gradient. */
typedef void etude_gradient(etude_context *ctx, const etude_origin *node, etude_tensor *dout,
                            etude_tensor **din);

typedef struct etude_op {
  const char *name;
  etude_kernel kernel;
  bool broadcasts; /* inputs are stretched to the shape of output 0 */
  bool can_fault;  /* its kernel checks values, so it carries the user's line and always runs */
  etude_gradient *gradient;         /* NULL: the result is a constant */
  unsigned needs[ETUDE_MAX_INPUTS]; /* the values that the gradient of each input reads */
} etude_op;

/** NULL operands are absent. A number among the inputs takes the place of that scalar. */
typedef struct etude_call {
  const etude_op *op;
  etude_attributes attributes;
  etude_tensor *in[ETUDE_MAX_INPUTS];
  etude_tensor *out[ETUDE_MAX_OUTPUTS];
  etude_scalar scalars[ETUDE_MAX_SCALARS];
  int32_t site; /* a label for its faults; 0 has the user's line looked up */
} etude_call;

#endif

#include "reference/kernel.h"

#include <math.h>

/* Whether one element of x displaces another as the maximum or minimum. Equals do not. */
static bool beats(const tensor *x, int64_t challenger, int64_t holder, etude_reduction reduction) {
  if (!is_float(x)) {
    const int64_t a = load_integer(x, challenger);
    const int64_t b = load_integer(x, holder);
    return reduction == ETUDE_REDUCE_MAX ? a > b : a < b;
  }
  const double a = load(x, challenger);
  const double b = load(x, holder);
  if (isnan(a)) return !isnan(b);
  return reduction == ETUDE_REDUCE_MAX ? a > b : a < b;
}

/* Each of these reduces the block of x that begins at offset `start`. */

static double sum_reals(const tensor *x, int64_t start, const etude_layout *block) {
  double sum = 0;
  for (position at = first_in(block); !at.done; advance(&at))
    sum += load(x, start + offset_at(x, &at));
  return sum;
}

static int64_t sum_integers(const tensor *x, int64_t start, const etude_layout *block) {
  int64_t sum = 0;
  for (position at = first_in(block); !at.done; advance(&at))
    sum = wrapping_add(sum, load_integer(x, start + offset_at(x, &at)));
  return sum;
}

static int64_t offset_of_extreme(const tensor *x, int64_t start, const etude_layout *block,
                                 etude_reduction reduction) {
  int64_t best = start;
  for (position at = first_in(block); !at.done; advance(&at)) {
    const int64_t offset = start + offset_at(x, &at);
    if (beats(x, offset, best, reduction)) best = offset;
  }
  return best;
}

void etude_reference_reduce(const kernel_call *call) {
  const tensor *x = &call->in[0];
  const tensor *y = &call->out[0];
  const etude_reduction reduction = (etude_reduction)call->attributes.variant;
  etude_layout block = x->layout;
  for (int axis = 0; axis < block.rank; axis++)
    if (y->layout.shape[axis] != 1) block.shape[axis] = 1;

  for (position at = first_in(&y->layout); !at.done; advance(&at)) {
    const int64_t start = offset_at(x, &at);
    const int64_t to = offset_at(y, &at);
    if (reduction == ETUDE_REDUCE_MAX || reduction == ETUDE_REDUCE_MIN)
      copy_element(y, to, x, offset_of_extreme(x, start, &block, reduction));
    else if (reduction == ETUDE_REDUCE_MEAN)
      store(y, to, sum_reals(x, start, &block) / (double)etude_numel(&block));
    else if (is_float(x))
      store(y, to, sum_reals(x, start, &block));
    else
      store_integer(y, to, sum_integers(x, start, &block));
  }
}

void etude_reference_arg_reduce(const kernel_call *call) {
  const tensor *x = &call->in[0];
  const tensor *y = &call->out[0];
  const etude_reduction reduction = (etude_reduction)call->attributes.variant;
  const int axis = call->attributes.axis;
  const int64_t stride = x->layout.strides[axis];

  for (position at = first_in(&y->layout); !at.done; advance(&at)) {
    const int64_t start = offset_at(x, &at);
    int64_t best = 0;
    for (int64_t i = 1; i < x->layout.shape[axis]; i++)
      if (beats(x, start + i * stride, start + best * stride, reduction)) best = i;
    store_integer(y, offset_at(y, &at), best);
  }
}

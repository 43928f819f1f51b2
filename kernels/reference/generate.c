/* Kernels whose values come from an element's number. */
#include "base/random.h"
#include "reference/kernel.h"

void etude_reference_arange(const kernel_call *call) {
  const tensor *y = &call->out[0];
  const etude_scalar start = call->scalars[0];
  const etude_scalar step = call->scalars[1];
  for (int64_t i = 0; i < numel(y); i++) {
    if (is_float(y))
      store(y, i, start.real + (double)i * step.real);
    else
      store_integer(y, i, wrapping_add(start.integer, wrapping_multiply(i, step.integer)));
  }
}

static uint64_t draw(const kernel_call *call, int64_t element) {
  const uint64_t key = call->scalars[0].bits;
  const uint64_t first = call->scalars[1].bits;
  return etude_hash(key, first + (uint64_t)element);
}

void etude_reference_random(const kernel_call *call) {
  const tensor *y = &call->out[0];
  const etude_scalar a = call->scalars[2];
  const etude_scalar b = call->scalars[3];
  for (int64_t i = 0; i < numel(y); i++) {
    const uint64_t bits = draw(call, i);
    if (call->attributes.variant == ETUDE_RANDOM_UNIFORM)
      store(y, i, a.real + b.real * etude_bits_to_uniform(bits));
    else if (call->attributes.variant == ETUDE_RANDOM_NORMAL)
      store(y, i, a.real + b.real * etude_bits_to_normal(bits));
    else
      store_integer(y, i, (int64_t)(a.bits + etude_bits_below(bits, b.bits)));
  }
}

void etude_reference_dropout(const kernel_call *call) {
  const tensor *x = &call->in[0];
  const tensor *y = &call->out[0];
  const double p = call->scalars[2].real;
  int64_t element = 0;
  for (position at = first_in(&y->layout); !at.done; advance(&at), element++) {
    const bool kept = etude_bits_to_uniform(draw(call, element)) >= p;
    store(y, offset_at(y, &at), kept ? load(x, offset_at(x, &at)) / (1 - p) : 0);
  }
}

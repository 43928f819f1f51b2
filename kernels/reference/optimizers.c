/* The updates of weights, and the check that gates them. */
#include "reference/kernel.h"

#include <math.h>

void etude_reference_check_finite(const kernel_call *call) {
  const tensor *x = &call->in[0];
  const int64_t tag = call->scalars[0].integer;
  const int64_t count = numel(x);
  for (int64_t i = 0; i < count; i++)
    if (!isfinite(load(x, i))) set_fault(call, ETUDE_FAULT_NOT_FINITE, tag, 0);
}

/* Returns the new count. */
static int64_t count_step(const tensor *steps) {
  const int64_t step = wrapping_add(load_integer(steps, 0), 1);
  store_integer(steps, 0, step);
  return step;
}

void etude_reference_sgd(const kernel_call *call) {
  const tensor *p = &call->out[0];
  const tensor *buffer = &call->out[2];
  const double lr = call->scalars[0].real;
  const double decay = call->scalars[1].real;
  const double momentum = call->scalars[2].real;
  const double dampening = call->scalars[3].real;
  const bool nesterov = call->attributes.variant == 1;
  if (has_fault(call)) return;

  const bool first_step = count_step(&call->out[1]) == 1;
  const int64_t count = numel(p);
  for (int64_t i = 0; i < count; i++) {
    const double g = load(&call->in[0], i) + decay * load(p, i);
    double direction = g;
    if (buffer->present) {
      const double b = first_step ? g : momentum * load(buffer, i) + (1 - dampening) * g;
      store(buffer, i, b);
      direction = nesterov ? g + momentum * b : b;
    }
    store(p, i, load(p, i) - lr * direction);
  }
}

void etude_reference_adam(const kernel_call *call) {
  const tensor *p = &call->out[0];
  const tensor *means = &call->out[2];
  const tensor *squares = &call->out[3];
  const double lr = call->scalars[0].real;
  const double shrink = call->scalars[1].real;
  const double beta1 = call->scalars[2].real;
  const double beta2 = call->scalars[3].real;
  const double eps = call->scalars[4].real;
  if (has_fault(call)) return;

  const double step = (double)count_step(&call->out[1]);
  const double correction1 = 1 - pow(beta1, step);
  const double correction2 = 1 - pow(beta2, step);
  const int64_t count = numel(p);
  for (int64_t i = 0; i < count; i++) {
    const double g = load(&call->in[0], i);
    const double m = beta1 * load(means, i) + (1 - beta1) * g;
    const double v = beta2 * load(squares, i) + (1 - beta2) * g * g;
    store(means, i, m);
    store(squares, i, v);
    store(p, i, shrink * load(p, i) - lr * m / correction1 / (sqrt(v / correction2) + eps));
  }
}

/* The updates of weights, and the check that gates them. */
#include "base/rectifier.h"
#include "reference/kernel.h"

#include <math.h>

void etude_reference_check_finite(const kernel_call *call) {
  const tensor *x = &call->in[0];
  const int64_t tag = call->scalars[0].integer;
  const int64_t count = numel(x);
  for (int64_t i = 0; i < count; i++)
    if (!isfinite(load(x, i))) set_fault(call, ETUDE_FAULT_NOT_FINITE, tag, 0);
}

enum { WEIGHTS, STEPS, STATE };
enum { LR, DECAY, SHRINK, OWN_SCALARS };

/* Advances the state of element i, and returns the direction in which it descends. */
typedef double direction(const kernel_call *call, int64_t i, double g, double step);

static void descend(const kernel_call *call, direction *direction_of) {
  const tensor *p = &call->out[WEIGHTS];
  const etude_scalar *scalars = call->scalars;
  if (has_fault(call)) return;

  const int64_t step = wrapping_add(load_integer(&call->out[STEPS], 0), 1);
  store_integer(&call->out[STEPS], 0, step);
  const int64_t count = numel(p);
  for (int64_t i = 0; i < count; i++) {
    const double g = load(&call->in[0], i) + scalars[DECAY].real * load(p, i);
    const double u = direction_of(call, i, g, (double)step);
    store(p, i, scalars[SHRINK].real * load(p, i) - scalars[LR].real * u);
  }
}

/* Both return the new value. */
static double replace(const tensor *state, int64_t i, double value) {
  store(state, i, value);
  return value;
}

static double blend(const tensor *state, int64_t i, double kept, double value) {
  return replace(state, i, kept * load(state, i) + (1 - kept) * value);
}

static double sgd_direction(const kernel_call *call, int64_t i, double g, double step) {
  const tensor *velocity = &call->out[STATE];
  const double momentum = call->scalars[OWN_SCALARS].real;
  const double dampening = call->scalars[OWN_SCALARS + 1].real;
  const bool is_nesterov = call->attributes.variant == 1;
  if (!velocity->present) return g;

  const double b = step == 1 ? g : momentum * load(velocity, i) + (1 - dampening) * g;
  store(velocity, i, b);
  return is_nesterov ? g + momentum * b : b;
}

static double adam_direction(const kernel_call *call, int64_t i, double g, double step) {
  const tensor *top = &call->out[STATE + 2];
  const double beta1 = call->scalars[OWN_SCALARS].real;
  const double beta2 = call->scalars[OWN_SCALARS + 1].real;
  const double eps = call->scalars[OWN_SCALARS + 2].real;
  const bool is_rectified = call->attributes.variant == 1;

  const double mean = blend(&call->out[STATE], i, beta1, g) / (1 - pow(beta1, step));
  double v = blend(&call->out[STATE + 1], i, beta2, g * g);
  if (top->present) v = replace(top, i, fmax(load(top, i), v));
  const double correction = 1 - pow(beta2, step);
  if (!is_rectified) return mean / (sqrt(v / correction) + eps);

  const double rectifier = etude_adam_rectifier(beta2, step);
  return rectifier == 0 ? mean : mean * rectifier * sqrt(correction) / (sqrt(v) + eps);
}

static double rmsprop_direction(const kernel_call *call, int64_t i, double g, double step) {
  (void)step;
  const tensor *velocity = &call->out[STATE + 1];
  const tensor *mean = &call->out[STATE + 2];
  const double alpha = call->scalars[OWN_SCALARS].real;
  const double momentum = call->scalars[OWN_SCALARS + 1].real;
  const double eps = call->scalars[OWN_SCALARS + 2].real;

  const double v = blend(&call->out[STATE], i, alpha, g * g);
  const double m = mean->present ? blend(mean, i, alpha, g) : 0;
  const double u = g / (sqrt(fmax(v - m * m, 0)) + eps);
  return velocity->present ? replace(velocity, i, momentum * load(velocity, i) + u) : u;
}

void etude_reference_sgd(const kernel_call *call) {
  descend(call, sgd_direction);
}

void etude_reference_adam(const kernel_call *call) {
  descend(call, adam_direction);
}

void etude_reference_rmsprop(const kernel_call *call) {
  descend(call, rmsprop_direction);
}

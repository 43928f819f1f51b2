/* Softmax and the loss that is built on it, over the rows of row-major [R, K]. */
#include "reference/kernel.h"

#include <math.h>

/** log-sum-exp = shift + rest. Kept apart, since a huge shift would swallow the rest. */
typedef struct log_sum_exp {
  double shift, rest;
} log_sum_exp;

static log_sum_exp log_sum_exp_of(const tensor *x, int64_t row) {
  const int64_t classes = x->layout.shape[1];
  double largest = -INFINITY;
  for (int64_t k = 0; k < classes; k++) largest = fmax(largest, load(x, row * classes + k));
  double sum = 0;
  for (int64_t k = 0; k < classes; k++) sum += exp(load(x, row * classes + k) - largest);
  return (log_sum_exp){largest, log(sum)};
}

static double log_probability(log_sum_exp total, double logit) {
  return logit - total.shift - total.rest;
}

void etude_reference_softmax(const kernel_call *call) {
  const tensor *x = &call->in[0];
  const bool logarithmic = call->attributes.variant == 1;
  const int64_t classes = x->layout.shape[1];

  for (int64_t row = 0; row < x->layout.shape[0]; row++) {
    const log_sum_exp total = log_sum_exp_of(x, row);
    for (int64_t i = row * classes; i < (row + 1) * classes; i++) {
      const double log_y = log_probability(total, load(x, i));
      store(&call->out[0], i, logarithmic ? log_y : exp(log_y));
    }
  }
}

void etude_reference_softmax_grad(const kernel_call *call) {
  const tensor *dy = &call->in[0];
  const tensor *y = &call->in[1];
  const bool logarithmic = call->attributes.variant == 1;
  const int64_t classes = y->layout.shape[1];

  for (int64_t row = 0; row < y->layout.shape[0]; row++) {
    double sum = 0;
    for (int64_t i = row * classes; i < (row + 1) * classes; i++)
      sum += logarithmic ? load(dy, i) : load(dy, i) * load(y, i);
    for (int64_t i = row * classes; i < (row + 1) * classes; i++) {
      const double dx =
          logarithmic ? load(dy, i) - exp(load(y, i)) * sum : load(y, i) * (load(dy, i) - sum);
      store(&call->out[0], i, dx);
    }
  }
}

/* The catalog's t[row, k], whether the target is dense or labels. */
static double target_share(const tensor *target, int64_t row, int64_t k, int64_t ignored) {
  if (is_float(target)) return load(target, row * target->layout.shape[1] + k);
  return load_integer(target, row) == k && k != ignored;
}

static void check_label(const kernel_call *call, int64_t label, int64_t classes, int64_t ignored) {
  if (label != ignored && (label < 0 || label >= classes))
    set_fault(call, ETUDE_FAULT_LABEL, label, classes);
}

void etude_reference_cross_entropy(const kernel_call *call) {
  enum { LOGITS, TARGET, WEIGHT };
  const tensor *in = call->in;
  const int64_t ignored = call->scalars[0].integer;
  const int64_t classes = in[LOGITS].layout.shape[1];

  for (int64_t row = 0; row < in[LOGITS].layout.shape[0]; row++) {
    if (!is_float(&in[TARGET])) check_label(call, load_integer(&in[TARGET], row), classes, ignored);
    const log_sum_exp total = log_sum_exp_of(&in[LOGITS], row);
    double loss = 0;
    double mass = 0;
    for (int64_t k = 0; k < classes; k++) {
      const double share = target_share(&in[TARGET], row, k, ignored);
      if (share == 0) continue;
      const double weighted = load_or(&in[WEIGHT], k, 1) * share;
      loss -= weighted * log_probability(total, load(&in[LOGITS], row * classes + k));
      mass += weighted;
    }
    store(&call->out[0], row, loss);
    store(&call->out[1], row, mass);
    store(&call->out[2], row, total.shift + total.rest);
  }
}

void etude_reference_cross_entropy_grad(const kernel_call *call) {
  enum { DLOSS, LOGITS, TARGET, WEIGHT, MASS, LOG_SUM_EXP };
  const tensor *in = call->in;
  const int64_t ignored = call->scalars[0].integer;
  const int64_t classes = in[LOGITS].layout.shape[1];

  for (int64_t row = 0; row < in[LOGITS].layout.shape[0]; row++) {
    const double dloss = load(&in[DLOSS], row * in[DLOSS].layout.strides[0]);
    for (int64_t k = 0; k < classes; k++) {
      const int64_t i = row * classes + k;
      const double softmax = exp(load(&in[LOGITS], i) - load(&in[LOG_SUM_EXP], row));
      const double weighted =
          load_or(&in[WEIGHT], k, 1) * target_share(&in[TARGET], row, k, ignored);
      store(&call->out[0], i, dloss * (load(&in[MASS], row) * softmax - weighted));
    }
  }
}

/* Features are dense and channels-last, so channel c of C has offsets c, c + C, c + 2C, ... */
#include "reference/kernel.h"

#include <math.h>

typedef struct features {
  int64_t channels, count;
  double per_channel;
} features;

static features measure(const tensor *x) {
  const int64_t channels = x->layout.shape[CHANNEL];
  const int64_t count = numel(x);
  return (features){channels, count, (double)count / (double)channels};
}

void etude_reference_moments(const kernel_call *call) {
  const tensor *x = &call->in[0];
  const features all = measure(x);
  const double divisor = all.count ? all.per_channel : 1;

  for (int64_t c = 0; c < all.channels; c++) {
    double sum = 0;
    for (int64_t i = c; i < all.count; i += all.channels) sum += load(x, i);
    const double mean = sum / divisor;

    double squares = 0;
    for (int64_t i = c; i < all.count; i += all.channels) {
      const double deviation = load(x, i) - mean;
      squares += deviation * deviation;
    }
    store(&call->out[0], c, mean);
    store(&call->out[1], c, squares / divisor);
  }
}

typedef struct normalizer {
  double mean, spread;
} normalizer;

/* The mean is input number `first`, and the variance follows it. */
static normalizer normalizer_of(const kernel_call *call, int first, int64_t channel) {
  const double eps = call->scalars[0].real;
  return (normalizer){load(&call->in[first], channel),
                      sqrt(load(&call->in[first + 1], channel) + eps)};
}

static double normalize(normalizer by, double x) {
  return (x - by.mean) / by.spread;
}

void etude_reference_batch_norm(const kernel_call *call) {
  enum { X, MEAN, VARIANCE, WEIGHT, BIAS };
  const tensor *in = call->in;
  const features all = measure(&in[X]);

  for (int64_t c = 0; c < all.channels; c++) {
    const normalizer by = normalizer_of(call, MEAN, c);
    const double weight = load_or(&in[WEIGHT], c, 1);
    const double bias = load_or(&in[BIAS], c, 0);
    for (int64_t i = c; i < all.count; i += all.channels)
      store(&call->out[0], i, normalize(by, load(&in[X], i)) * weight + bias);
  }
}

void etude_reference_batch_norm_sums(const kernel_call *call) {
  enum { DY, X, MEAN, VARIANCE };
  const tensor *in = call->in;
  const features all = measure(&in[X]);

  for (int64_t c = 0; c < all.channels; c++) {
    const normalizer by = normalizer_of(call, MEAN, c);
    double sum_dy_z = 0;
    double sum_dy = 0;
    for (int64_t i = c; i < all.count; i += all.channels) {
      sum_dy_z += load(&in[DY], i) * normalize(by, load(&in[X], i));
      sum_dy += load(&in[DY], i);
    }
    store(&call->out[0], c, sum_dy_z);
    store(&call->out[1], c, sum_dy);
  }
}

void etude_reference_batch_norm_grad(const kernel_call *call) {
  enum { DY, X, MEAN, VARIANCE, WEIGHT, SUM_DY_Z, SUM_DY };
  const tensor *in = call->in;
  const features all = measure(&in[X]);

  for (int64_t c = 0; c < all.channels; c++) {
    const normalizer by = normalizer_of(call, MEAN, c);
    const double scale = load_or(&in[WEIGHT], c, 1) / by.spread;
    for (int64_t i = c; i < all.count; i += all.channels) {
      const double z = normalize(by, load(&in[X], i));
      const double through_moments = load(&in[SUM_DY], c) + z * load(&in[SUM_DY_Z], c);
      store(&call->out[0], i, scale * (load(&in[DY], i) - through_moments / all.per_channel));
    }
  }
}

static void move_towards(const tensor *running, int64_t channel, double target, double momentum) {
  const double old = load(running, channel);
  store(running, channel, old + momentum * (target - old));
}

void etude_reference_running_moments(const kernel_call *call) {
  const tensor *mean = &call->in[0];
  const tensor *variance = &call->in[1];
  const tensor *count = &call->out[2];
  const double momentum = call->scalars[0].real;
  const double correction = call->scalars[1].real;
  if (has_fault(call)) return;
  for (int64_t c = 0; c < numel(mean); c++)
    if (!isfinite(load(mean, c)) || !isfinite(load(variance, c))) return;

  for (int64_t c = 0; c < numel(mean); c++) {
    move_towards(&call->out[0], c, load(mean, c), momentum);
    move_towards(&call->out[1], c, load(variance, c) * correction, momentum);
  }
  if (count->present) store_integer(count, 0, wrapping_add(load_integer(count, 0), 1));
}

/* Layer, RMS and group norm. In memory their operands are alike: samples, positions, channels. The
 * first two have one position and one group. */
#include "reference/kernel.h"

#include <math.h>

enum { X, WEIGHT, BIAS };
enum { Y, MEAN, SCALE };
enum { GRAD_DY, GRAD_X, GRAD_WEIGHT, GRAD_MEAN, GRAD_SCALE };
enum { DX, SUM_DY_Z, SUM_DY };

/** A set is one group of one sample: the elements that share a mean and a scale. */
typedef struct grouping {
  int64_t samples, positions, channels, groups;
  int64_t group_channels, set_size;
  bool centered;
} grouping;

static grouping grouping_of(const tensor *x, int64_t groups, bool centered) {
  const int64_t *shape = x->layout.shape;
  int64_t positions = 1;
  for (int axis = 2; axis < x->layout.rank; axis++) positions *= shape[axis];
  const int64_t group_channels = shape[CHANNEL] / groups;
  return (grouping){.samples = shape[BATCH],
                    .positions = positions,
                    .channels = shape[CHANNEL],
                    .groups = groups,
                    .group_channels = group_channels,
                    .set_size = positions * group_channels,
                    .centered = centered};
}

static int64_t channel_of(const grouping *by, int64_t set, int64_t member) {
  return set % by->groups * by->group_channels + member % by->group_channels;
}

static int64_t offset_of(const grouping *by, int64_t set, int64_t member) {
  const int64_t pixel = set / by->groups * by->positions + member / by->group_channels;
  return pixel * by->channels + channel_of(by, set, member);
}

static void normalize_set(const kernel_call *call, const grouping *by, int64_t set) {
  const tensor *in = call->in;
  const double divisor = by->set_size ? (double)by->set_size : 1;
  double sum = 0;
  for (int64_t i = 0; i < by->set_size; i++) sum += load(&in[X], offset_of(by, set, i));
  const double mean = by->centered ? sum / divisor : 0;

  double squares = 0;
  for (int64_t i = 0; i < by->set_size; i++) {
    const double deviation = load(&in[X], offset_of(by, set, i)) - mean;
    squares += deviation * deviation;
  }
  const double scale = 1 / sqrt(squares / divisor + call->scalars[0].real);

  for (int64_t i = 0; i < by->set_size; i++) {
    const int64_t at = offset_of(by, set, i);
    const int64_t c = channel_of(by, set, i);
    const double z = (load(&in[X], at) - mean) * scale;
    store(&call->out[Y], at, z * load_or(&in[WEIGHT], c, 1) + load_or(&in[BIAS], c, 0));
  }
  store(&call->out[MEAN], set, mean);
  store(&call->out[SCALE], set, scale);
}

static void normalize(const kernel_call *call, grouping by) {
  for (int64_t set = 0; set < by.samples * by.groups; set++) normalize_set(call, &by, set);
}

static double z_at(const kernel_call *call, int64_t set, int64_t offset) {
  const tensor *in = call->in;
  return (load(&in[GRAD_X], offset) - load(&in[GRAD_MEAN], set)) * load(&in[GRAD_SCALE], set);
}

static double dz_of(const kernel_call *call, const grouping *by, int64_t set, int64_t member) {
  return load(&call->in[GRAD_DY], offset_of(by, set, member)) *
         load_or(&call->in[GRAD_WEIGHT], channel_of(by, set, member), 1);
}

static void differentiate_set(const kernel_call *call, const grouping *by, int64_t set) {
  double sum_dz = 0;
  double sum_dz_z = 0;
  for (int64_t i = 0; i < by->set_size; i++) {
    if (by->centered) sum_dz += dz_of(call, by, set, i);
    sum_dz_z += dz_of(call, by, set, i) * z_at(call, set, offset_of(by, set, i));
  }
  const double scale = load(&call->in[GRAD_SCALE], set);
  for (int64_t i = 0; i < by->set_size; i++) {
    const int64_t at = offset_of(by, set, i);
    const double through_moments = (sum_dz + z_at(call, set, at) * sum_dz_z) / (double)by->set_size;
    store(&call->out[DX], at, scale * (dz_of(call, by, set, i) - through_moments));
  }
}

static void sum_channel(const kernel_call *call, const grouping *by, int64_t channel) {
  double sum_dy_z = 0;
  double sum_dy = 0;
  for (int64_t pixel = 0; pixel < by->samples * by->positions; pixel++) {
    const int64_t set = pixel / by->positions * by->groups + channel / by->group_channels;
    const int64_t at = pixel * by->channels + channel;
    sum_dy_z += load(&call->in[GRAD_DY], at) * z_at(call, set, at);
    sum_dy += load(&call->in[GRAD_DY], at);
  }
  if (call->out[SUM_DY_Z].present) store(&call->out[SUM_DY_Z], channel, sum_dy_z);
  if (call->out[SUM_DY].present) store(&call->out[SUM_DY], channel, sum_dy);
}

static void differentiate(const kernel_call *call, grouping by) {
  for (int64_t set = 0; set < by.samples * by.groups; set++) differentiate_set(call, &by, set);
  for (int64_t channel = 0; channel < by.channels; channel++) sum_channel(call, &by, channel);
}

void etude_reference_layer_norm(const kernel_call *call) {
  normalize(call, grouping_of(&call->in[X], 1, call->attributes.variant != 1));
}

void etude_reference_layer_norm_grad(const kernel_call *call) {
  differentiate(call, grouping_of(&call->in[GRAD_X], 1, call->attributes.variant != 1));
}

void etude_reference_group_norm(const kernel_call *call) {
  normalize(call, grouping_of(&call->in[X], call->attributes.groups, true));
}

void etude_reference_group_norm_grad(const kernel_call *call) {
  differentiate(call, grouping_of(&call->in[GRAD_X], call->attributes.groups, true));
}

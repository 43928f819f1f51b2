/* The updates of weights, many tensors to a launch, each in one pass. A small kernel comes first,
 * which raises the counts of steps and works out what depends on them. */
#include "base/rectifier.h"
#include "cuda/device/batches.cuh"
#include "cuda/operators/operators.cuh"

namespace etude_cuda {
namespace {

struct tensor_update {
  array gradient, weights;
  int64_t *steps;
  char *state[3];
  int64_t count;
  int32_t rule, variant;
  double lr, decay, shrink, own[3];

  bool clashes_with(const tensor_update &other) const {
    return overlap(weights, count, other.weights, other.count) ||
           overlap(weights, count, other.gradient, other.count) ||
           overlap(gradient, count, other.weights, other.count) || steps == other.steps;
  }
};

using updates = batch<tensor_update>;

/** For Adam, u = m * mean_scale / (sqrt(v) * root_scale + root_offset). */
struct step_factors {
  double mean_scale, root_scale, root_offset;
  bool is_first;
};

INLINE step_factors adam_factors(const tensor_update &item, double step) {
  const double beta2 = item.own[1];
  const double eps = item.own[2];
  const double mean_scale = 1 / (1 - pow(item.own[0], step));
  const double root_correction = sqrt(1 - pow(beta2, step));
  if (item.variant != 1) return {mean_scale, 1 / root_correction, eps, false};
  const double rectifier = etude_adam_rectifier(beta2, step);
  if (rectifier == 0) return {mean_scale, 0, 1, false};
  return {mean_scale * rectifier * root_correction, 1, eps, false};
}

__global__ void count_steps(const __grid_constant__ updates p) {
  if (threadIdx.x >= p.count || p.is_gated()) return;
  const tensor_update &item = p.items[threadIdx.x];
  const int64_t step = *item.steps = wrapping_add(*item.steps, 1);
  reinterpret_cast<step_factors *>(p.scratch)[threadIdx.x] = item.rule == ETUDE_KERNEL_ADAM
                                                                 ? adam_factors(item, double(step))
                                                                 : step_factors{0, 0, 0, step == 1};
}

/** Advances the state of one piece, and gives the direction in which it descends. */
template <class Real> struct descent {
  const tensor_update &item;
  step_factors factors;
  piece at;

  INLINE lanes<Real> read(int state) const {
    return load_lanes<Real>(plain<Real>(item.state[state]), at.first, at.count);
  }

  INLINE lanes<Real> replace(int state, const lanes<Real> &value) const {
    store_lanes(plain<Real>(item.state[state]), at.first, at.count, value);
    return value;
  }

  INLINE lanes<Real> blend(int state, double kept, const lanes<Real> &value) const {
    return replace(state, read(state) * Real(kept) + value * Real(1 - kept));
  }

  static INLINE lanes<Real> largest(const lanes<Real> &a, const lanes<Real> &b) {
    return per_lane([](Real x, Real y) { return fmax(x, y); }, a, b);
  }

  INLINE lanes<Real> sgd(const lanes<Real> &g) const {
    const Real momentum = Real(item.own[0]);
    if (!item.state[0]) return g;
    lanes<Real> velocity = g;
    if (!factors.is_first) velocity = read(0) * momentum + g * Real(1 - item.own[1]);
    replace(0, velocity);
    return item.variant == 1 ? g + velocity * momentum : lanes<Real>(velocity);
  }

  INLINE lanes<Real> adam(const lanes<Real> &g) const {
    const lanes<Real> mean = blend(0, item.own[0], g) * Real(factors.mean_scale);
    lanes<Real> squares = blend(1, item.own[1], g * g);
    if (item.state[2]) squares = replace(2, largest(read(2), squares));
    if (factors.root_scale == 0) return mean;
    return mean / (roots(squares) * Real(factors.root_scale) + Real(factors.root_offset));
  }

  INLINE lanes<Real> rmsprop(const lanes<Real> &g) const {
    lanes<Real> variance = blend(0, item.own[0], g * g);
    if (item.state[2]) {
      const lanes<Real> mean = blend(2, item.own[0], g);
      variance = variance - mean * mean;
    }
    const lanes<Real> u = g / (roots(largest(variance, {})) + Real(item.own[2]));
    if (!item.state[1]) return u;
    return replace(1, read(1) * Real(item.own[1]) + u);
  }

  INLINE lanes<Real> direction(const lanes<Real> &g) const {
    if (item.rule == ETUDE_KERNEL_SGD) return sgd(g);
    return item.rule == ETUDE_KERNEL_ADAM ? adam(g) : rmsprop(g);
  }
};

template <class Real> __global__ void descend(const __grid_constant__ updates p) {
  if (p.is_gated()) return;
  int64_t block = 0;
  const int number = p.own_item(block);
  const tensor_update &item = p.items[number];
  const step_factors factors = reinterpret_cast<const step_factors *>(p.scratch)[number];
  for_each_piece_of_share<Real>(block, item.count, [&](piece at) {
    const lanes<Real> weights = load_lanes<Real>(item.weights, at.first, at.count);
    const lanes<Real> g =
        load_lanes<Real>(item.gradient, at.first, at.count) + weights * Real(item.decay);
    const lanes<Real> u = descent<Real>{item, factors, at}.direction(g);
    store_lanes(item.weights, at.first, at.count, weights * Real(item.shrink) - u * Real(item.lr));
  });
}

template <class Real> void update_as(const call &c) {
  enum { WEIGHTS, STEPS, STATE };
  enum { LR, DECAY, SHRINK, OWN };
  const etude_scalar *scalars = c.scalars;
  const tensor_update item = {
      .gradient = c.in[0].data(),
      .weights = c.out[WEIGHTS].data(),
      .steps = elements_of<int64_t>(c.out[STEPS]),
      .state = {c.out[STATE].address, c.out[STATE + 1].address, c.out[STATE + 2].address},
      .count = c.in[0].numel(),
      .rule = c.kernel,
      .variant = c.attributes.variant,
      .lr = scalars[LR].real,
      .decay = scalars[DECAY].real,
      .shrink = scalars[SHRINK].real,
      .own = {scalars[OWN].real, scalars[OWN + 1].real, scalars[OWN + 2].real},
  };
  queue_in_batch<for_all_items<count_steps>, for_each_item<descend<Real>>>(
      c.job, item, shares_of<Real>(item.count));
}

} // namespace

void update(const call &c) {
  (c.in[0].is_double() ? update_as<double> : update_as<float>)(c);
}

} // namespace etude_cuda

/* Batch norm's statistics. Its two element-wise kernels are steps of a chain. */
#include "cuda/device/batches.cuh"
#include "cuda/operators/affine_sums.cuh"

#include <initializer_list>

namespace etude_cuda {
namespace {

columns channels_of(tensor features) {
  const int64_t channels = features.size(1);
  return {1, channels ? features.numel() / channels : 0, channels};
}

/* One pass, over the distances from a guess at the mean: the average of a few rows. Their squares
 * lose no digits when the mean dwarfs the spread. */
template <class T> struct moment_sums {
  using Real = T;
  static constexpr int TERMS = 2;
  static constexpr int GUESSED_ROWS = 4;
  array x;
  columns shape;
  array mean, variance;

  INLINE lanes<Real> guess(int64_t batch, piece at) const {
    lanes<Real> average = {};
#pragma unroll 1
    for (int sample = 0; sample < GUESSED_ROWS && shape.rows > 0; sample++) {
      const int64_t row = batch * shape.rows + shape.rows * (2 * sample + 1) / (2 * GUESSED_ROWS);
      average = average + load_lanes<Real>(x, row * shape.length + at.first, at.count) *
                              Real(1.0 / GUESSED_ROWS);
    }
    return average;
  }

  INLINE auto terms_in(int64_t batch, piece at) const {
    return [this, at, centre = guess(batch, at)](int64_t /*row*/, int64_t offset) {
      const lanes<Real> distance = load_lanes<Real>(x, offset, at.count) - centre;
      return terms<Real, TERMS>{distance, distance * distance};
    };
  }

  INLINE void finish(int64_t batch, int64_t column, const double *sums) const {
    const double count = double(larger(shape.rows, 1));
    const double miss = sums[0] / count;
    const double spread = sums[1] / count - miss * miss;
    store(mean, batch * shape.length + column, guess(batch, {column, 1})[0] + miss);
    store(variance, batch * shape.length + column, spread < 0 ? 0 : spread);
  }
};

template <class Real> struct by_channel {
  const Real *mean, *variance;
  double eps;

  INLINE auto in(int64_t /*batch*/, piece at) const {
    const lanes<Real> centre = load_lanes<Real>(plain<Real>(mean), at.first, at.count);
    const lanes<Real> scale =
        inverse_roots(load_lanes<Real>(plain<Real>(variance), at.first, at.count) + Real(eps));
    return [=](int64_t /*row*/, const lanes<Real> &x) { return (x - centre) * scale; };
  }
};

template <class Real> void sums_as(const call &c) {
  enum { DY, X, MEAN, VARIANCE };
  const columns shape = channels_of(c.in[X]);
  const affine_sums<Real, by_channel<Real>> sums = {
      c.in[DY].data(),
      c.in[X].data(),
      {elements_of<Real>(c.in[MEAN]), elements_of<Real>(c.in[VARIANCE]), c.scalars[0].real},
      shape.length,
      elements_of<Real>(c.out[0]),
      elements_of<Real>(c.out[1])};
  queue_column_sums(c.job, shape, sums);
}

struct running_update {
  array mean, variance, running_mean, running_variance;
  int64_t *count;
  int64_t channels;
  double momentum, correction;

  bool clashes_with(const running_update &other) const {
    for (array own : {running_mean, running_variance})
      for (array others : {other.running_mean, other.running_variance})
        if (overlap(own, channels, others, other.channels)) return true;
    return count && count == other.count;
  }
};

INLINE void move_towards(array running, int64_t channel, double target, double momentum) {
  const double old = load<double>(running, channel);
  store(running, channel, old + momentum * (target - old));
}

__global__ void update_running(const __grid_constant__ batch<running_update> p) {
  if (p.is_gated()) return;
  const running_update &layer = p.items[blockIdx.x];
  const member self = {0, layer.channels, int(threadIdx.x), BLOCK, 0};
  int64_t unsound = 0;
  for_each_piece<double>(self, [&](piece at) {
    unsound += !isfinite(load<double>(layer.mean, at.first)) ||
               !isfinite(load<double>(layer.variance, at.first));
  });
  if (sum_in_team(self, unsound) > 0) return;

  for_each_piece<double>(self, [&](piece at) {
    const double variance = load<double>(layer.variance, at.first) * layer.correction;
    move_towards(layer.running_mean, at.first, load<double>(layer.mean, at.first), layer.momentum);
    move_towards(layer.running_variance, at.first, variance, layer.momentum);
  });
  if (self.leads() && layer.count) *layer.count = wrapping_add(*layer.count, 1);
}

} // namespace

void column_moments(etude_cuda_job *job, array x, columns shape, array mean, array variance) {
  if (x.dtype == ETUDE_FLOAT64)
    queue_column_sums(job, shape, moment_sums<double>{x, shape, mean, variance});
  else
    queue_column_sums(job, shape, moment_sums<float>{x, shape, mean, variance});
}

void moments(const call &c) {
  column_moments(c.job, c.in[0].data(), channels_of(c.in[0]), c.out[0].data(), c.out[1].data());
}

void batch_norm_sums(const call &c) {
  (c.in[0].is_double() ? sums_as<double> : sums_as<float>)(c);
}

void running_moments(const call &c) {
  const running_update layer = {c.in[0].data(),
                                c.in[1].data(),
                                c.out[0].data(),
                                c.out[1].data(),
                                elements_of<int64_t>(c.out[2]),
                                c.in[0].numel(),
                                c.scalars[0].real,
                                c.scalars[1].real};
  queue_in_batch<for_each_item<update_running>>(c.job, layer, 1);
}

} // namespace etude_cuda

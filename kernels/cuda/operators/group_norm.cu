/* Group norm, in three steps either way: sums for each channel of each sample; from those of a
 * group, a line for each such channel; and that line applied to its pixels. */
#include "cuda/device/pixels.cuh"
#include "cuda/operators/affine_sums.cuh"

namespace etude_cuda {
namespace {

/** result = (x - centre) * slope + shift + dy * dy_weight, with each of those [N, C]. */
template <class Real> struct channel_lines {
  pixels shape;
  array x, dy, result;
  Real *centre, *slope, *shift, *dy_weight;
};

template <class Real>
channel_lines<Real> new_lines(etude_cuda_job *job, tensor x, tensor dy, tensor result) {
  const pixels shape = pixels_of(*x.layout);
  const auto table = [&] { return take<Real>(job, shape.samples * shape.channels); };
  return {shape,   x.data(), dy.data(), result.data(),
          table(), table(),  table(),   dy.layout ? table() : nullptr};
}

template <class Real> __global__ void apply_lines(const __grid_constant__ channel_lines<Real> p) {
  const pixel_piece at = p.shape.template own_piece<Real>();
  const int count = at.channels.count;
  if (count == 0) return;
  const int64_t offset = p.shape.offset(at);
  const auto read = [&](const Real *table) {
    return load_lanes<Real>(plain<Real>(table), at.sample * p.shape.channels + at.channels.first,
                            count);
  };
  lanes<Real> result =
      (load_lanes<Real>(p.x, offset, count) - read(p.centre)) * read(p.slope) + read(p.shift);
  if (p.dy_weight) result = result + load_lanes<Real>(p.dy, offset, count) * read(p.dy_weight);
  store_lanes(p.result, offset, count, result);
}

/** A row is one group of one sample. The two sums are [N, C]: the channels' means and variances,
 *  or in the gradient sum(dy * z) and sum(dy). */
template <class Real> struct grouping {
  rows sets;
  array first_sums, second_sums;
  const Real *weight, *bias;
  Real *mean, *scale;
  double eps;
  channel_lines<Real> lines;

  INLINE Real weight_at(int64_t place) const {
    return weight ? weight[place % lines.shape.channels] : 1;
  }
};

template <class Visit> INLINE void for_each_channel(const member &self, Visit visit) {
  for_each_piece<double>(self, [&](piece at) { visit(self.row * self.length + at.first); });
}

template <class Term> INLINE double mean_of_channels(const member &self, Term term) {
  double sum = 0;
  for_each_channel(self, [&](int64_t place) { sum += term(place); });
  return sum_in_team(self, sum) / double(self.length);
}

template <class Real> __global__ void forward_lines(const __grid_constant__ grouping<Real> p) {
  if (p.sets.is_idle()) return;
  const member self = p.sets.template own_member<double>();
  const auto channel_mean = [&](int64_t place) { return p.first_sums.template at<double>(place); };
  const double mean = mean_of_channels(self, channel_mean);
  const double variance = mean_of_channels(self, [&](int64_t place) {
    const double deviation = channel_mean(place) - mean;
    return p.second_sums.template at<double>(place) + deviation * deviation;
  });
  const double scale = rsqrt(variance + p.eps);

  for_each_channel(self, [&](int64_t place) {
    const double slope = scale * p.weight_at(place);
    const double bias = p.bias ? p.bias[place % p.lines.shape.channels] : 0;
    p.lines.centre[place] = Real(mean);
    p.lines.slope[place] = Real(slope);
    p.lines.shift[place] = Real(bias + (Real(mean) - mean) * slope);
  });
  if (!self.leads()) return;
  p.mean[self.row] = Real(mean);
  p.scale[self.row] = Real(scale);
}

template <class Real> __global__ void backward_lines(const __grid_constant__ grouping<Real> p) {
  if (p.sets.is_idle()) return;
  const member self = p.sets.template own_member<double>();
  const double positions = double(p.lines.shape.height * p.lines.shape.width);
  const auto weighted_mean = [&](array sums) {
    const auto term = [&](int64_t place) {
      return double(sums.at<Real>(place)) * p.weight_at(place);
    };
    return mean_of_channels(self, term) / positions;
  };
  const double mean_dz_z = weighted_mean(p.first_sums);
  const double mean_dz = weighted_mean(p.second_sums);
  const double scale = p.scale[self.row];
  for_each_channel(self, [&](int64_t place) {
    p.lines.centre[place] = p.mean[self.row];
    p.lines.slope[place] = Real(-scale * scale * mean_dz_z);
    p.lines.shift[place] = Real(-scale * mean_dz);
    p.lines.dy_weight[place] = Real(scale * p.weight_at(place));
  });
}

template <class Real> struct by_group {
  const Real *mean, *scale;
  int64_t channels, group_channels;

  INLINE auto in(int64_t sample, piece at) const {
    const auto set_of = [&](int lane) {
      return (sample * channels + at.first + lane) / group_channels;
    };
    const lanes<Real> centre = load_each<Real>(plain<Real>(mean), at.count, set_of);
    const lanes<Real> factor = load_each<Real>(plain<Real>(scale), at.count, set_of);
    return [=](int64_t /*row*/, const lanes<Real> &x) { return (x - centre) * factor; };
  }
};

columns columns_of(const pixels &shape) {
  return {shape.samples, shape.height * shape.width, shape.channels};
}

rows sets_of(const call &c, const pixels &shape) {
  return rows_of<double>(shape.samples * c.attributes.groups, shape.channels / c.attributes.groups);
}

template <class Real> void group_norm_as(const call &c) {
  enum { X, WEIGHT, BIAS };
  enum { Y, MEAN, SCALE };
  const channel_lines<Real> lines = new_lines<Real>(c.job, c.in[X], {}, c.out[Y]);
  const pixels &shape = lines.shape;

  /* In double, or a large mean would hide how the channels differ. */
  const array means = take_array(c.job, ETUDE_FLOAT64, shape.samples * shape.channels);
  const array variances = take_array(c.job, ETUDE_FLOAT64, shape.samples * shape.channels);
  column_moments(c.job, lines.x, columns_of(shape), means, variances);

  const grouping<Real> p = {sets_of(c, shape),
                            means,
                            variances,
                            elements_of<Real>(c.in[WEIGHT]),
                            elements_of<Real>(c.in[BIAS]),
                            elements_of<Real>(c.out[MEAN]),
                            elements_of<Real>(c.out[SCALE]),
                            c.scalars[0].real,
                            lines};
  queue<forward_lines<Real>>(c.job, p.sets.size(), p);
  queue<apply_lines<Real>>(c.job, shape.size<Real>(), lines);
}

template <class Real> void group_norm_grad_as(const call &c) {
  enum { DY, X, WEIGHT, MEAN, SCALE };
  enum { DX, SUM_DY_Z, SUM_DY };
  const channel_lines<Real> lines = new_lines<Real>(c.job, c.in[X], c.in[DY], c.out[DX]);
  const pixels &shape = lines.shape;
  const rows sets = sets_of(c, shape);
  Real *mean = elements_of<Real>(c.in[MEAN]);
  Real *scale = elements_of<Real>(c.in[SCALE]);
  const affine_sums<Real, by_group<Real>> sums = {
      lines.dy,
      lines.x,
      {mean, scale, shape.channels, sets.length},
      shape.channels,
      take<Real>(c.job, shape.samples * shape.channels),
      take<Real>(c.job, shape.samples * shape.channels)};
  queue_column_sums(c.job, columns_of(shape), sums);

  const grouping<Real> p = {sets,
                            plain<Real>(sums.sum_dy_z),
                            plain<Real>(sums.sum_dy),
                            elements_of<Real>(c.in[WEIGHT]),
                            nullptr,
                            mean,
                            scale,
                            0,
                            lines};
  queue<backward_lines<Real>>(c.job, sets.size(), p);
  queue<apply_lines<Real>>(c.job, shape.size<Real>(), lines);

  const columns over_samples = {1, shape.samples, shape.channels};
  if (c.out[SUM_DY_Z].layout)
    sum_columns(c.job, p.first_sums, over_samples, c.out[SUM_DY_Z].data(), 1);
  if (c.out[SUM_DY].layout)
    sum_columns(c.job, p.second_sums, over_samples, c.out[SUM_DY].data(), 1);
}

} // namespace

void group_norm(const call &c) {
  (c.in[0].is_double() ? group_norm_as<double> : group_norm_as<float>)(c);
}

void group_norm_grad(const call &c) {
  (c.in[0].is_double() ? group_norm_grad_as<double> : group_norm_grad_as<float>)(c);
}

} // namespace etude_cuda

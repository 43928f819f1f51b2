/* Layer and RMS norm. A row is read more than once, but from the cache after the first time. */
#include "cuda/operators/affine_sums.cuh"

namespace etude_cuda {
namespace {

template <class Real> struct normalizing {
  rows shape;
  array x, dy, result;
  const Real *weight, *bias;
  Real *mean, *scale;
  double eps;
  int64_t is_centered;

  INLINE lanes<Real> read(array from, const member &self, piece at) const {
    return load_lanes<Real>(from, self.row * self.length + at.first, at.count);
  }

  INLINE lanes<Real> weights(piece at) const {
    return load_lanes_or<Real>(plain<Real>(weight), at.first, at.count, 1);
  }
};

template <class Real> __global__ void normalize_rows(const __grid_constant__ normalizing<Real> p) {
  if (p.shape.is_idle()) return;
  const member self = p.shape.template own_member<Real>();
  const Real length = Real(larger(self.length, 1));
  const auto x = [&](piece at) { return p.read(p.x, self, at); };

  /* From the first element, so that a large mean costs the sum no digits. */
  const Real origin = p.is_centered && self.length ? load<Real>(p.x, self.row * self.length) : 0;
  Real shift = 0;
  if (p.is_centered)
    shift = sum_of_row<Real>(self, [&](piece at) { return x(at) - origin; }) / length;
  const Real squares = sum_of_row<Real>(self, [&](piece at) {
    const lanes<Real> deviation = x(at) - origin - shift;
    return deviation * deviation;
  });
  const Real scale = rsqrt(squares / length + Real(p.eps));

  for_each_piece<Real>(self, [&](piece at) {
    const lanes<Real> bias = load_lanes_or<Real>(plain<Real>(p.bias), at.first, at.count, 0);
    store_lanes(p.result, self.row * self.length + at.first, at.count,
                (x(at) - origin - shift) * scale * p.weights(at) + bias);
  });
  if (!self.leads()) return;
  p.mean[self.row] = origin + shift;
  p.scale[self.row] = scale;
}

template <class Real>
__global__ void normalize_rows_grad(const __grid_constant__ normalizing<Real> p) {
  if (p.shape.is_idle()) return;
  const member self = p.shape.template own_member<Real>();
  const Real mean = p.mean[self.row];
  const Real scale = p.scale[self.row];
  const auto z = [&](piece at) { return (p.read(p.x, self, at) - mean) * scale; };
  const auto dz = [&](piece at) { return p.read(p.dy, self, at) * p.weights(at); };

  Real sum_dz = 0;
  Real sum_dz_z = 0;
  for_each_piece<Real>(self, [&](piece at) {
    const lanes<Real> gradient = dz(at);
    sum_dz += sum_of_lanes(gradient, at.count);
    sum_dz_z += sum_of_lanes(gradient * z(at), at.count);
  });
  const Real mean_dz = p.is_centered ? sum_in_team(self, sum_dz) / Real(self.length) : 0;
  const Real mean_dz_z = sum_in_team(self, sum_dz_z) / Real(self.length);
  for_each_piece<Real>(self, [&](piece at) {
    store_lanes(p.result, self.row * self.length + at.first, at.count,
                (dz(at) - (z(at) * mean_dz_z + mean_dz)) * scale);
  });
}

template <class Real> struct by_row {
  const Real *mean, *scale;

  INLINE auto in(int64_t /*batch*/, piece /*at*/) const {
    return [this](int64_t row, const lanes<Real> &x) { return (x - mean[row]) * scale[row]; };
  }
};

template <class Real> void layer_norm_as(const call &c) {
  enum { X, WEIGHT, BIAS };
  enum { Y, MEAN, SCALE };
  const normalizing<Real> p = {
      .shape = rows_of<Real>(c.in[X].size(0), c.in[X].size(1)),
      .x = c.in[X].data(),
      .dy = {},
      .result = c.out[Y].data(),
      .weight = elements_of<Real>(c.in[WEIGHT]),
      .bias = elements_of<Real>(c.in[BIAS]),
      .mean = elements_of<Real>(c.out[MEAN]),
      .scale = elements_of<Real>(c.out[SCALE]),
      .eps = c.scalars[0].real,
      .is_centered = c.attributes.variant != 1,
  };
  queue<normalize_rows<Real>>(c.job, p.shape.size(), p);
}

template <class Real> void layer_norm_grad_as(const call &c) {
  enum { DY, X, WEIGHT, MEAN, SCALE };
  enum { DX, SUM_DY_Z, SUM_DY };
  const normalizing<Real> p = {
      .shape = rows_of<Real>(c.in[X].size(0), c.in[X].size(1)),
      .x = c.in[X].data(),
      .dy = c.in[DY].data(),
      .result = c.out[DX].data(),
      .weight = elements_of<Real>(c.in[WEIGHT]),
      .bias = nullptr,
      .mean = elements_of<Real>(c.in[MEAN]),
      .scale = elements_of<Real>(c.in[SCALE]),
      .eps = 0,
      .is_centered = c.attributes.variant != 1,
  };
  queue<normalize_rows_grad<Real>>(c.job, p.shape.size(), p);

  const affine_sums<Real, by_row<Real>> sums = {p.dy,
                                                p.x,
                                                {p.mean, p.scale},
                                                p.shape.length,
                                                elements_of<Real>(c.out[SUM_DY_Z]),
                                                elements_of<Real>(c.out[SUM_DY])};
  if (sums.sum_dy_z || sums.sum_dy)
    queue_column_sums(c.job, {1, p.shape.count, p.shape.length}, sums);
}

} // namespace

void layer_norm(const call &c) {
  (c.in[0].is_double() ? layer_norm_as<double> : layer_norm_as<float>)(c);
}

void layer_norm_grad(const call &c) {
  (c.in[0].is_double() ? layer_norm_grad_as<double> : layer_norm_grad_as<float>)(c);
}

} // namespace etude_cuda

#include "cuda/operators/operators.cuh"

namespace etude_cuda {
namespace {

/** In the gradient, x is the softmax's output. */
struct softmax_rows {
  rows shape;
  array x, dy, result;
  int64_t is_logarithmic;
};

template <class Real> __global__ void soften_rows(const __grid_constant__ softmax_rows p) {
  if (p.shape.is_idle()) return;
  const member self = p.shape.own_member<Real>();
  const int64_t start = self.row * self.length;
  const auto logits = [&](piece at) { return load_lanes<Real>(p.x, start + at.first, at.count); };
  const log_sum_exp<Real> total = log_sum_exp_of_row<Real>(self, logits);
  for_each_piece<Real>(self, [&](piece at) {
    lanes<Real> y = total.log_probabilities(logits(at));
    if (!p.is_logarithmic) y = exponentials(y);
    store_lanes(p.result, start + at.first, at.count, y);
  });
}

template <class Real> __global__ void soften_rows_grad(const __grid_constant__ softmax_rows p) {
  if (p.shape.is_idle()) return;
  const member self = p.shape.own_member<Real>();
  const int64_t start = self.row * self.length;
  const auto read = [&](array x, piece at) {
    return load_lanes<Real>(x, start + at.first, at.count);
  };
  const Real sum = sum_of_row<Real>(self, [&](piece at) {
    return p.is_logarithmic ? read(p.dy, at) : read(p.dy, at) * read(p.x, at);
  });
  for_each_piece<Real>(self, [&](piece at) {
    const lanes<Real> dy = read(p.dy, at);
    const lanes<Real> y = read(p.x, at);
    const lanes<Real> dx = p.is_logarithmic ? dy - exponentials(y) * sum : y * (dy - sum);
    store_lanes(p.result, start + at.first, at.count, dx);
  });
}

template <class Real> void softmax_as(const call &c) {
  const bool is_gradient = c.kernel == ETUDE_KERNEL_SOFTMAX_GRAD;
  const tensor x = c.in[is_gradient ? 1 : 0];
  const softmax_rows p = {rows_of<Real>(x.size(0), x.size(1)), x.data(), c.in[0].data(),
                          c.out[0].data(), c.attributes.variant};
  if (is_gradient)
    queue<soften_rows_grad<Real>>(c.job, p.shape.size(), p);
  else
    queue<soften_rows<Real>>(c.job, p.shape.size(), p);
}

} // namespace

void softmax(const call &c) {
  (c.out[0].is_double() ? softmax_as<double> : softmax_as<float>)(c);
}

} // namespace etude_cuda

/* Softmax and the negative log-likelihood together. With labels, each direction reads the logits
 * once. */
#include "cuda/operators/operators.cuh"

namespace etude_cuda {
namespace {

/** The catalog's weight * t, from labels or else from a dense target. */
template <class Real> struct targets {
  const int64_t *labels;
  const Real *dense, *weight;
  int64_t classes, ignored;

  /** The label, or -1 if the row counts for nothing. */
  INLINE int64_t label_of(int64_t row) const {
    const int64_t label = labels[row];
    return label == ignored || label < 0 || label >= classes ? -1 : label;
  }

  INLINE Real weight_of(int64_t label) const {
    return weight ? weight[label] : 1;
  }

  INLINE lanes<Real> shares(int64_t row, piece at) const {
    if (dense)
      return load_lanes<Real>(plain<Real>(dense), row * classes + at.first, at.count) *
             load_lanes_or<Real>(plain<Real>(weight), at.first, at.count, 1);
    const int64_t label = label_of(row);
    lanes<Real> result = {};
    if (label < at.first || label >= at.first + at.count) return result;
    FOR_EACH_LANE(Real, k) result[k] = at.first + k == label ? weight_of(label) : 0;
    return result;
  }
};

template <class Real>
targets<Real> targets_of(const call &c, tensor target, tensor weight, int64_t classes) {
  return {target.is_float() ? nullptr : elements_of<int64_t>(target),
          target.is_float() ? elements_of<Real>(target) : nullptr, elements_of<Real>(weight),
          classes, c.scalars[0].integer};
}

template <class Real> struct losses {
  rows shape;
  array logits;
  targets<Real> target;
  Real *loss, *mass, *log_sum_exp;
  alarm faults;
};

template <class Real> struct row_loss { Real loss, mass; };

template <class Real>
INLINE row_loss<Real> loss_of_label(const losses<Real> &p, const member &self,
                                    log_sum_exp<Real> total) {
  if (!self.leads()) return {};
  const int64_t label = p.target.label_of(self.row);
  if (label >= 0) {
    const Real logit = load<Real>(p.logits, self.row * self.length + label);
    const Real weight = p.target.weight_of(label);
    return {weight * (total.rest - (logit - total.shift)), weight};
  }
  const int64_t given = p.target.labels[self.row];
  if (given != p.target.ignored) p.faults.raise(ETUDE_FAULT_LABEL, given, self.length);
  return {};
}

template <class Real, class Logits>
INLINE row_loss<Real> loss_of_shares(const losses<Real> &p, const member &self,
                                     log_sum_exp<Real> total, Logits logits) {
  row_loss<Real> own = {};
  for_each_piece<Real>(self, [&](piece at) {
    const lanes<Real> shares = p.target.shares(self.row, at);
    const auto term = [](Real share, Real log_y) { return share == 0 ? 0 : -share * log_y; };
    own.loss += sum_of_lanes(per_lane(term, shares, total.log_probabilities(logits(at))), at.count);
    own.mass += sum_of_lanes(shares, at.count);
  });
  return {sum_in_team(self, own.loss), sum_in_team(self, own.mass)};
}

template <class Real> __global__ void score_rows(const __grid_constant__ losses<Real> p) {
  if (p.shape.is_idle()) return;
  const member self = p.shape.template own_member<Real>();
  const auto logits = [&](piece at) {
    return load_lanes<Real>(p.logits, self.row * self.length + at.first, at.count);
  };
  const log_sum_exp<Real> total = log_sum_exp_of_row<Real>(self, logits);
  const row_loss<Real> found =
      p.target.dense ? loss_of_shares(p, self, total, logits) : loss_of_label(p, self, total);
  if (!self.leads()) return;
  p.loss[self.row] = found.loss;
  p.mass[self.row] = found.mass;
  p.log_sum_exp[self.row] = total.shift + total.rest;
}

template <class Real> struct gradients {
  rows shape;
  array logits, dlogits;
  targets<Real> target;
  const Real *dloss, *mass, *log_sum_exp;
  int64_t dloss_stride;
};

template <class Real> __global__ void score_rows_grad(const __grid_constant__ gradients<Real> p) {
  if (p.shape.is_idle()) return;
  const member self = p.shape.template own_member<Real>();
  const Real dloss = p.dloss[self.row * p.dloss_stride];
  const Real mass = p.mass[self.row];
  const Real total = p.log_sum_exp[self.row];
  for_each_piece<Real>(self, [&](piece at) {
    const int64_t offset = self.row * self.length + at.first;
    const lanes<Real> softmax = exponentials(load_lanes<Real>(p.logits, offset, at.count) - total);
    store_lanes(p.dlogits, offset, at.count,
                (softmax * mass - p.target.shares(self.row, at)) * dloss);
  });
}

template <class Real> void cross_entropy_as(const call &c) {
  enum { LOGITS, TARGET, WEIGHT };
  const tensor logits = c.in[LOGITS];
  const losses<Real> p = {rows_of<Real>(logits.size(0), logits.size(1)),
                          logits.data(),
                          targets_of<Real>(c, c.in[TARGET], c.in[WEIGHT], logits.size(1)),
                          elements_of<Real>(c.out[0]),
                          elements_of<Real>(c.out[1]),
                          elements_of<Real>(c.out[2]),
                          c.faults};
  queue<score_rows<Real>>(c.job, p.shape.size(), p);
}

template <class Real> void cross_entropy_grad_as(const call &c) {
  enum { DLOSS, LOGITS, TARGET, WEIGHT, MASS, LOG_SUM_EXP };
  const tensor logits = c.in[LOGITS];
  const gradients<Real> p = {rows_of<Real>(logits.size(0), logits.size(1)),
                             logits.data(),
                             c.out[0].data(),
                             targets_of<Real>(c, c.in[TARGET], c.in[WEIGHT], logits.size(1)),
                             elements_of<Real>(c.in[DLOSS]),
                             elements_of<Real>(c.in[MASS]),
                             elements_of<Real>(c.in[LOG_SUM_EXP]),
                             c.in[DLOSS].layout->strides[0]};
  queue<score_rows_grad<Real>>(c.job, p.shape.size(), p);
}

} // namespace

void cross_entropy(const call &c) {
  (c.out[0].is_double() ? cross_entropy_as<double> : cross_entropy_as<float>)(c);
}

void cross_entropy_grad(const call &c) {
  (c.out[0].is_double() ? cross_entropy_grad_as<double> : cross_entropy_grad_as<float>)(c);
}

} // namespace etude_cuda

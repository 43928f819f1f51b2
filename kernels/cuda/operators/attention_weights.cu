#include "cuda/operators/attention_weights.cuh"

namespace etude_cuda {
namespace {

/** One query of one head. */
template <class Real> struct query_row {
  const weighing &p;
  member self;
  int64_t head, query;
  int64_t position, seen; /* among the keys; it sees none from `seen` on */
  Real slope;

  INLINE explicit query_row(const weighing &of) : p(of), self(of.shape.own_member<Real>()) {
    head = p.tile.first_head + self.row / p.tile.queries;
    query = p.tile.first_query + self.row % p.tile.queries;
    position = query + p.keys - p.queries;
    seen = p.is_causal ? position + 1 : p.keys;
    slope = p.slopes ? static_cast<const Real *>(p.slopes)[head % p.heads] : 0;
  }

  INLINE int64_t number() const {
    return head * p.queries + query;
  }

  INLINE int64_t offset(piece at) const {
    return self.row * self.length + at.first;
  }

  /** Minus infinity for a key that it does not see. */
  INLINE lanes<Real> scores(piece at) const {
    const Real unseen = -Real(INFINITY);
    if (at.first >= seen) return all_lanes(unseen);
    lanes<Real> result =
        load_lanes<Real>(plain<Real>(p.products.address), offset(at), at.count) * Real(p.scale);
    if (p.slopes) {
      FOR_EACH_LANE(Real, k) result[k] -= slope * fabs(Real(position - at.first - k));
    }
    const int count = piece_at<Real>(at.first, seen).count;
    if (p.mask) {
      const uint8_t *mask = p.mask + head / p.heads * p.keys + at.first;
      FOR_EACH_LANE(Real, k) result[k] = k < count && mask[k] ? result[k] : unseen;
    }
    return only_first(result, count, unseen);
  }

  /** What dropout multiplies the weights by. */
  INLINE lanes<Real> survival(piece at) const {
    lanes<Real> factors = all_lanes(Real(1));
    if (p.dropout.least_kept == 0 || at.first >= seen) return factors;
    FOR_EACH_LANE(Real, k)
      factors[k] = p.dropout.applied_to(Real(1), number() * p.keys + at.first + k);
    return factors;
  }
};

template <class Real> __global__ void weigh_keys(const __grid_constant__ weighing p) {
  if (p.shape.is_idle()) return;
  const query_row<Real> row(p);
  log_sum_exp<Real> total =
      log_sum_exp_of_row<Real>(row.self, [&](piece at) { return row.scores(at); });

  /* A row of nothing but NaN has the same shift as one that sees no key. Its weights stay NaN. */
  if (total.shift == -Real(INFINITY)) total = {0, 0};
  for_each_piece<Real>(row.self, [&](piece at) {
    const lanes<Real> weights = exponentials(total.log_probabilities(row.scores(at)));
    store_lanes(p.weights, row.offset(at), at.count, weights * row.survival(at));
  });
  if (row.self.leads()) static_cast<Real *>(p.log_sum_exp)[row.number()] = total.shift + total.rest;
}

template <class Real> __global__ void weigh_keys_grad(const __grid_constant__ weighing p) {
  if (p.shape.is_idle()) return;
  const query_row<Real> row(p);
  const Real total = static_cast<const Real *>(p.log_sum_exp)[row.number()];
  member across = row.self;
  across.length = p.y.columns;
  const Real expected = sum_of_row<Real>(across, [&](piece at) {
    return load_lanes<Real>(p.y.data, p.y.offset(row.head, row.query, at.first), at.count) *
           load_lanes<Real>(p.dy.data, p.dy.offset(row.head, row.query, at.first), at.count);
  });

  for_each_piece<Real>(row.self, [&](piece at) {
    const int64_t offset = row.offset(at);
    const lanes<Real> probability = exponentials(row.scores(at) - total);
    const lanes<Real> survival = row.survival(at);
    const lanes<Real> dprobability =
        load_lanes<Real>(plain<Real>(p.dweights.address), offset, at.count) * survival;
    store_lanes(p.weights, offset, at.count, probability * survival);
    store_lanes(p.dproducts, offset, at.count,
                probability * (dprobability - expected) * Real(p.scale));
  });
}

template <class Real> void weigh_as(etude_cuda_job *job, weighing &p, bool is_gradient) {
  p.shape = rows_of<Real>(p.tile.heads * p.tile.queries, p.tile.keys);
  if (is_gradient)
    queue<weigh_keys_grad<Real>>(job, p.shape.size(), p);
  else
    queue<weigh_keys<Real>>(job, p.shape.size(), p);
}

} // namespace

void weigh(etude_cuda_job *job, weighing p) {
  (p.products.dtype == ETUDE_FLOAT64 ? weigh_as<double> : weigh_as<float>)(job, p, false);
}

void weigh_backward(etude_cuda_job *job, weighing p) {
  (p.products.dtype == ETUDE_FLOAT64 ? weigh_as<double> : weigh_as<float>)(job, p, true);
}

} // namespace etude_cuda

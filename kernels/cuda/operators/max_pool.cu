#include "cuda/device/pixels.cuh"
#include "cuda/operators/operators.cuh"

namespace etude_cuda {
namespace {

/** In the gradient, x and y are the gradients that have their shapes. */
struct pooling {
  pixels x_shape, y_shape;
  sliding down, across;
  array x, y;
  int32_t *winners;
};

/* Loads and stores keep a float's bits, so winners can travel as floats, 16 bytes at a time. */

template <class Real> struct winner_lanes {
  int32_t values[WIDTH<Real>];

  static INLINE winner_lanes load(const int32_t *winners, int64_t offset, int count) {
    const lanes<float> bits = load_lanes<float>(plain<float>(winners), offset, count);
    winner_lanes result;
    FOR_EACH_LANE(Real, k) result.values[k] = __float_as_int(bits[k]);
    return result;
  }

  INLINE void store(int32_t *winners, int64_t offset, int count) const {
    lanes<float> bits = {};
    FOR_EACH_LANE(Real, k) bits[k] = __int_as_float(values[k]);
    store_lanes(plain<float>(winners), offset, count, bits);
  }
};

template <class Real> __global__ void pick_winners(const __grid_constant__ pooling p) {
  const pixel_piece at = p.y_shape.own_piece<Real>();
  const int count = at.channels.count;
  if (count == 0) return;
  const span rows = p.down.covered_by(at.row);
  const span columns = p.across.covered_by(at.column);
  lanes<Real> best = all_lanes(-Real(INFINITY));
  winner_lanes<Real> winners;
  FOR_EACH_LANE(Real, k) winners.values[k] = int32_t(rows.first * p.x_shape.width + columns.first);

  for (int64_t row = rows.first; row < rows.end; row++) {
    for (int64_t column = columns.first; column < columns.end; column++) {
      const lanes<Real> x = load_lanes<Real>(p.x, p.x_shape.offset(at, row, column), count);
      FOR_EACH_LANE(Real, k) {
        if (isnan(best[k]) || x[k] <= best[k]) continue;
        best[k] = x[k];
        winners.values[k] = int32_t(row * p.x_shape.width + column);
      }
    }
  }
  store_lanes(p.y, p.y_shape.offset(at), count, best);
  if (p.winners) winners.store(p.winners, p.y_shape.offset(at), count);
}

/* Each input asks the windows over it whether it won, so no sum needs an atomic. */
template <class Real> __global__ void feed_winners(const __grid_constant__ pooling p) {
  const pixel_piece at = p.x_shape.own_piece<Real>();
  const int count = at.channels.count;
  if (count == 0) return;
  const span rows = p.down.covering(at.row);
  const span columns = p.across.covering(at.column);
  const int32_t own = int32_t(at.row * p.x_shape.width + at.column);

  lanes<Real> sum = {};
  for (int64_t row = rows.first; row < rows.end; row++) {
    for (int64_t column = columns.first; column < columns.end; column++) {
      const int64_t offset = p.y_shape.offset(at, row, column);
      const auto winners = winner_lanes<Real>::load(p.winners, offset, count);
      const lanes<Real> dy = load_lanes<Real>(p.y, offset, count);
      FOR_EACH_LANE(Real, k) sum[k] += winners.values[k] == own ? dy[k] : 0;
    }
  }
  store_lanes(p.x, p.x_shape.offset(at), count, sum);
}

pooling pooling_of(const call &c, tensor x, tensor y, tensor winners) {
  const pixels x_shape = pixels_of(*x.layout);
  const pixels y_shape = pixels_of(*y.layout);
  return {x_shape,
          y_shape,
          sliding_of(c.attributes, 0, x_shape, y_shape),
          sliding_of(c.attributes, 1, x_shape, y_shape),
          x.data(),
          y.data(),
          elements_of<int32_t>(winners)};
}

template <class Real> void max_pool_as(const call &c) {
  const pooling p = pooling_of(c, c.in[0], c.out[0], c.out[1]);
  queue<pick_winners<Real>>(c.job, p.y_shape.size<Real>(), p);
}

template <class Real> void max_pool_grad_as(const call &c) {
  const pooling p = pooling_of(c, c.out[0], c.in[0], c.in[1]);
  queue<feed_winners<Real>>(c.job, p.x_shape.size<Real>(), p);
}

} // namespace

void max_pool(const call &c) {
  (c.in[0].is_double() ? max_pool_as<double> : max_pool_as<float>)(c);
}

void max_pool_grad(const call &c) {
  (c.in[0].is_double() ? max_pool_grad_as<double> : max_pool_grad_as<float>)(c);
}

} // namespace etude_cuda

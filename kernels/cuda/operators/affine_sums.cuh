/* The gradients of a norm's weight and bias: sum(dy * z) and sum(dy), down the columns. */
#ifndef ETUDE_CUDA_OPERATORS_AFFINE_SUMS_CUH
#define ETUDE_CUDA_OPERATORS_AFFINE_SUMS_CUH

#include "cuda/operators/operators.cuh"

namespace etude_cuda {

/** The norms differ in where z comes from: `Normalizer::in(batch, piece)` gives a function from a
 *  row and its x to z. Either output may be null. */
template <class T, class Normalizer> struct affine_sums {
  using Real = T;
  static constexpr int TERMS = 2;
  array dy, x;
  Normalizer normalizer;
  int64_t length;
  Real *sum_dy_z, *sum_dy;

  INLINE auto terms_in(int64_t batch, piece at) const {
    return [this, at, z_of = normalizer.in(batch, at)](int64_t row, int64_t offset) {
      const lanes<Real> gradient = load_lanes<Real>(dy, offset, at.count);
      const lanes<Real> z = z_of(row, load_lanes<Real>(x, offset, at.count));
      return terms<Real, TERMS>{gradient * z, gradient};
    };
  }

  INLINE void finish(int64_t batch, int64_t column, const double *sums) const {
    if (sum_dy_z) sum_dy_z[batch * length + column] = Real(sums[0]);
    if (sum_dy) sum_dy[batch * length + column] = Real(sums[1]);
  }
};

} // namespace etude_cuda

#endif

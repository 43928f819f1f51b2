/* Kernels that give each row of a matrix to a team of threads: part of a warp, or a whole block. */
#ifndef ETUDE_CUDA_DEVICE_ROWS_CUH
#define ETUDE_CUDA_DEVICE_ROWS_CUH

#include "cuda/device/launch.cuh"

namespace etude_cuda {

/** A thread, as one of a team. */
struct member {
  int64_t row, length;
  int rank, team;
  int skew; /* how far past an aligned place the row begins */

  INLINE bool leads() const {
    return rank == 0;
  }
};

struct rows {
  int64_t count, length, team;

  grid size() const {
    return team > WARP ? grid{count, int(team)} : grid_of_threads(count * team);
  }

  /** Whole teams are idle, so they may leave at once. */
  INLINE bool is_idle() const {
    return thread_number() / team >= count;
  }

  /** For rows that lie one after another, and are read in lanes of T. */
  template <class T> INLINE member own_member() const {
    const int64_t row = thread_number() / team;
    return {row, length, int(threadIdx.x % unsigned(team)), int(team),
            int(row * length % WIDTH<T>)};
  }
};

/* A warp needs no barrier, so it keeps a row until each thread would have over four pieces. */
template <class T> rows rows_of(int64_t count, int64_t length) {
  constexpr int64_t PIECES_EACH = 4;
  const int64_t pieces = divide_up(length, WIDTH<T>);
  if (pieces <= PIECES_EACH * WARP) return {count, length, power_of_two_from(pieces, WARP)};
  return {count, length, power_of_two_from(divide_up(pieces, PIECES_EACH), BLOCK)};
}

/** Visits this member's pieces of its row. By the skew, all but the ends are aligned. */
template <class T, class Visit> INLINE void for_each_piece(const member &self, Visit visit) {
  for (int64_t start = self.rank * WIDTH<T> - self.skew; start < self.length;
       start += self.team * WIDTH<T>)
    visit(piece_at<T>(larger(start, 0), smaller(start + WIDTH<T>, self.length)));
}

template <class T> INLINE T from_partner(unsigned mask, T value, int distance) {
  if constexpr (std::is_class_v<T>)
    return value.from_partner(mask, distance);
  else
    return __shfl_xor_sync(mask, value, distance);
}

/** Gives every member the same result, in an order that depends on the team's size alone. All must
 *  call it, and `combine` must not care which operand comes first. */
template <class T, class Combine>
INLINE T combine_in_team(const member &self, T value, Combine combine) {
  const int width = smaller(self.team, WARP);
  const unsigned first_lane = threadIdx.x % WARP & ~unsigned(width - 1);
  const unsigned mask = (~0U >> (WARP - width)) << first_lane;
  for (int distance = width / 2; distance > 0; distance /= 2)
    value = combine(value, from_partner(mask, value, distance));
  if (self.team <= WARP) return value;

  __shared__ T of_warps[BLOCK / WARP];
  __syncthreads(); /* all have read what the last call left */
  if (self.rank % WARP == 0) of_warps[self.rank / WARP] = value;
  __syncthreads();
  value = of_warps[0];
  for (int warp = 1; warp < self.team / WARP; warp++) value = combine(value, of_warps[warp]);
  return value;
}

template <class T> INLINE T plus(T a, T b) {
  if constexpr (std::is_integral_v<T>)
    return wrapping_add(a, b);
  else
    return a + b;
}

template <class T> INLINE T sum_in_team(const member &self, T value) {
  return combine_in_team(self, value, [](T a, T b) { return plus(a, b); });
}

/** The sum over a row of the lanes that `terms` gives for each piece. */
template <class Real, class Terms> INLINE Real sum_of_row(const member &self, Terms terms) {
  Real sum = 0;
  for_each_piece<Real>(self, [&](piece at) { sum += sum_of_lanes(terms(at), at.count); });
  return sum_in_team(self, sum);
}

/** log-sum-exp = shift + rest. Kept apart, since a huge shift would swallow the rest. */
template <class Real> struct log_sum_exp {
  Real shift, rest;

  INLINE lanes<Real> log_probabilities(const lanes<Real> &logits) const {
    return logits - shift - rest;
  }
};

/** In one pass over the row: a sum is scaled down whenever a larger logit turns up. */
template <class Real, class Logits>
INLINE log_sum_exp<Real> log_sum_exp_of_row(const member &self, Logits logits_of) {
  const Real lowest = -Real(INFINITY);
  Real largest = lowest;
  Real sum = 0;
  for_each_piece<Real>(self, [&](piece at) {
    const lanes<Real> logits = only_first(logits_of(at), at.count, lowest);
    const Real before = largest;
    FOR_EACH_LANE(Real, k) largest = fmax(largest, logits[k]);
    const Real shift = largest == lowest ? 0 : largest;
    sum = sum * exp(before - shift) + sum_of_lanes(exponentials(logits - shift), at.count);
  });
  const Real shift = combine_in_team(self, largest, [](Real a, Real b) { return fmax(a, b); });
  return {shift, log(sum_in_team(self, sum * exp(largest - shift)))};
}

} // namespace etude_cuda

#endif

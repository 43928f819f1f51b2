/* Sums, means and extremes over any axes. A long reduction with few outputs is split, and its parts
 * are reduced by a second launch of the same kernel. */
#include "cuda/operators/operators.cuh"

namespace etude_cuda {
namespace {

struct reduction {
  rows parts; /* outputs vary fastest, so that neighbouring threads read neighbours */
  int64_t outputs, splits, length;
  array x, y; /* y is [outputs, splits] */
  walk to_output, within;
  double divisor;
  int64_t wants_maximum;
  const int64_t *origins; /* of an extreme: the positions that x's elements stand for, or null */
  int64_t *positions;     /* likewise for y */
};

/** A team's part of the elements that make one output. */
struct part {
  member self;
  int64_t start, first, place;

  template <class T> INLINE lanes<T> load(const reduction &p, piece at) const {
    return load_along<T>(p.x, start, p.within, {first + at.first, at.count});
  }
};

INLINE part own_part(const reduction &p) {
  member self = p.parts.own_member<double>();
  const int64_t output = self.row % p.outputs;
  const int64_t split = self.row / p.outputs;
  const int64_t first = split * p.parts.length;
  self.length = smaller(self.length, p.length - first);
  return {self, p.to_output.offset(output), first, output * p.splits + split};
}

template <class T> __global__ void sum_parts(const __grid_constant__ reduction p) {
  using Total = std::conditional_t<std::is_integral_v<T>, int64_t, double>;
  if (p.parts.is_idle()) return;
  const part own = own_part(p);
  Total total = 0;
  for_each_piece<T>(own.self, [&](piece at) {
    total = plus<Total>(total, sum_of_lanes(own.load<T>(p, at), at.count));
  });
  total = sum_in_team(own.self, total);
  if constexpr (!std::is_integral_v<T>) total /= p.divisor;
  if (own.self.leads()) store(p.y, own.place, total);
}

template <class T> struct candidate {
  T value;
  int64_t position; /* -1 for none */

  INLINE candidate from_partner(unsigned mask, int distance) const {
    return {__shfl_xor_sync(mask, value, distance), __shfl_xor_sync(mask, position, distance)};
  }

  INLINE bool is_nan() const {
    return value != value; // NOLINT(misc-redundant-expression)
  }

  INLINE bool beats(candidate other, bool wants_maximum) const {
    if (position < 0 || other.position < 0) return other.position < 0;
    if (is_nan() != other.is_nan()) return is_nan();
    if (is_nan() || value == other.value) return position < other.position;
    return (value > other.value) == wants_maximum;
  }
};

template <class T> __global__ void find_extremes(const __grid_constant__ reduction p) {
  if (p.parts.is_idle()) return;
  const part own = own_part(p);
  const auto better = [&](candidate<T> a, candidate<T> b) {
    const bool first_wins = a.beats(b, p.wants_maximum);
    return candidate<T>{first_wins ? a.value : b.value, first_wins ? a.position : b.position};
  };
  candidate<T> best = {0, -1};
  for_each_piece<T>(own.self, [&](piece at) {
    const lanes<T> values = own.load<T>(p, at);
    FOR_EACH_LANE(T, k)
      best = better(best, {values[k], k < at.count ? own.first + at.first + k : -1});
  });
  best = combine_in_team(own.self, best, better);
  if (!own.self.leads()) return;
  if (p.y.address) store(p.y, own.place, best.value);
  if (p.positions)
    p.positions[own.place] = p.origins ? p.origins[own.start + best.position] : best.position;
}

/* Where the elements of one output lie apart, a thread goes alone, beside those of the next. */
template <class T> void divide(reduction &p, bool may_split) {
  constexpr int64_t LEAST_PIECES_EACH = 8;
  const int64_t team = p.within.strides[0] == 1 ? rows_of<T>(1, p.length).team : 1;
  const int64_t wanted = may_split ? ENOUGH_THREADS / (p.outputs * team) : 1;
  const int64_t splits =
      larger(smaller(wanted, p.length / (team * WIDTH<T> * LEAST_PIECES_EACH)), 1);
  const int64_t span = divide_up(divide_up(p.length, splits), WIDTH<T>) * WIDTH<T>;
  p.splits = span ? divide_up(p.length, span) : 1;
  p.parts = {p.outputs * p.splits, span, team};
}

template <class T> void run(etude_cuda_job *job, reduction p, bool is_sum, bool may_split = true) {
  using Partial = std::conditional_t<std::is_integral_v<T>, int64_t, double>;
  divide<T>(p, may_split);
  reduction second = p;
  if (p.splits > 1) {
    p.y = take_array(job, is_sum ? DTYPE_OF<Partial> : DTYPE_OF<T>, p.parts.count);
    p.divisor = 1;
    if (p.positions) p.positions = take<int64_t>(job, p.parts.count);
  }
  if (is_sum)
    queue<sum_parts<T>>(job, p.parts.size(), p);
  else
    queue<find_extremes<T>>(job, p.parts.size(), p);
  if (p.splits == 1) return;

  second.length = p.splits;
  second.x = p.y;
  second.origins = p.positions;
  second.to_output = even_walk(p.splits);
  second.within = even_walk(1);
  run<Partial>(job, second, is_sum, false);
}

reduction reduction_of(const call &c) {
  const etude_layout &x = *c.in[0].layout;
  const etude_layout &y = *c.out[0].layout;
  etude_layout block = x;
  for (int axis = 0; axis < x.rank; axis++)
    if (y.shape[axis] != 1) block.shape[axis] = 1;

  reduction p = {};
  p.outputs = etude_numel(&y);
  p.length = etude_numel(&block);
  p.x = c.in[0].data();
  p.to_output = walk_of(y, x.strides);
  p.within = walk_of(block, x.strides);
  p.divisor = c.attributes.variant == ETUDE_REDUCE_MEAN ? double(p.length) : 1;
  p.wants_maximum = c.attributes.variant == ETUDE_REDUCE_MAX;
  return p;
}

void run_by_type(const call &c, const reduction &p, bool is_sum) {
  if (p.outputs == 0) return;
  if (!c.in[0].is_float()) return run<int64_t>(c.job, p, is_sum);
  if (c.in[0].is_double()) return run<double>(c.job, p, is_sum);
  run<float>(c.job, p, is_sum);
}

/* As a bias's gradient does. */
bool goes_down_columns(const reduction &p) {
  return p.outputs > 1 && p.to_output.is_flat() && p.within.rank == 1 &&
         p.within.strides[0] == p.outputs;
}

template <class T> struct plain_sums {
  using Real = T;
  static constexpr int TERMS = 1;
  array x, y;
  int64_t length;
  double divisor;

  INLINE auto terms_in(int64_t /*batch*/, piece at) const {
    return [this, at](int64_t /*row*/, int64_t offset) {
      return terms<Real, TERMS>{load_lanes<Real>(x, offset, at.count)};
    };
  }

  INLINE void finish(int64_t batch, int64_t column, const double *sums) const {
    store(y, batch * length + column, sums[0] / divisor);
  }
};

} // namespace

void sum_columns(etude_cuda_job *job, array x, columns shape, array y, double divisor) {
  if (x.dtype == ETUDE_FLOAT64)
    queue_column_sums(job, shape, plain_sums<double>{x, y, shape.length, divisor});
  else
    queue_column_sums(job, shape, plain_sums<float>{x, y, shape.length, divisor});
}

void reduce(const call &c) {
  reduction p = reduction_of(c);
  p.y = c.out[0].data();
  const int variant = c.attributes.variant;
  const bool is_sum = variant == ETUDE_REDUCE_SUM || variant == ETUDE_REDUCE_MEAN;
  if (is_sum && c.in[0].is_float() && goes_down_columns(p))
    sum_columns(c.job, p.x, {1, p.length, p.outputs}, p.y, p.divisor);
  else
    run_by_type(c, p, is_sum);
}

void arg_reduce(const call &c) {
  reduction p = reduction_of(c);
  p.positions = elements_of<int64_t>(c.out[0]);
  run_by_type(c, p, false);
}

} // namespace etude_cuda

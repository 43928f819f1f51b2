/* Sums down the columns of a batch of row-major matrices, in a fixed order.
 *
 * What is summed is told by a struct with:
 *   Real, TERMS                    the type, and how many sums each column has
 *   terms_in(batch, piece)         a function from a row and an offset to terms<Real, TERMS>
 *   finish(batch, column, sums)    which takes the doubles at the end
 * Rows are counted through the whole batch. */
#ifndef ETUDE_CUDA_DEVICE_COLUMNS_CUH
#define ETUDE_CUDA_DEVICE_COLUMNS_CUH

#include "cuda/device/rows.cuh"

namespace etude_cuda {

struct columns {
  int64_t batches, rows, length;
};

template <class Real, int COUNT> struct terms { lanes<Real> each[COUNT]; };

/** A block is `across` pieces wide and `down` rows deep, and goes over one split of the rows. */
template <class Sums> struct column_pass {
  columns shape;
  int64_t across, down, strips, splits;
  typename Sums::Real *partial; /* [batch, column, term, split] */
  rows finishing;
  Sums sums;
};

template <class Sums>
INLINE auto sum_own_rows(const column_pass<Sums> &pass, int64_t batch, int64_t split, piece at) {
  const columns &shape = pass.shape;
  terms<typename Sums::Real, Sums::TERMS> total = {};
  if (at.count == 0) return total;
  const auto terms_of = pass.sums.terms_in(batch, at);
  const int64_t span = divide_up(shape.rows, pass.splits);
  const int64_t end = batch * shape.rows + smaller((split + 1) * span, shape.rows);
  const int64_t first = batch * shape.rows + split * span + threadIdx.x / pass.across;
  for (int64_t row = first; row < end; row += pass.down) {
    const auto found = terms_of(row, row * shape.length + at.first);
    for (int term = 0; term < Sums::TERMS; term++)
      total.each[term] = total.each[term] + found.each[term];
  }
  return total;
}

template <class Sums> __global__ void sum_splits(const __grid_constant__ column_pass<Sums> pass) {
  using Real = typename Sums::Real;
  constexpr int TERMS = Sums::TERMS;
  const int64_t split = blockIdx.x / pass.strips % pass.splits;
  const int64_t batch = blockIdx.x / pass.strips / pass.splits;
  const int64_t width = pass.across * WIDTH<Real>;
  const int64_t left = blockIdx.x % pass.strips * width;
  const int64_t right = smaller(left + width, pass.shape.length);
  const piece at = piece_at<Real>(left + threadIdx.x % pass.across * WIDTH<Real>, right);
  const auto own = sum_own_rows(pass, batch, split, at);

  __shared__ Real of_threads[TERMS][BLOCK * WIDTH<Real>];
  for (int term = 0; term < TERMS; term++)
    FOR_EACH_LANE(Real, k) of_threads[term][threadIdx.x * WIDTH<Real> + k] = own.each[term][k];
  __syncthreads();

  for (int64_t column = left + threadIdx.x; column < right; column += blockDim.x) {
    double sums[TERMS] = {};
    for (int64_t row = 0; row < pass.down; row++)
      for (int term = 0; term < TERMS; term++)
        sums[term] += of_threads[term][row * width + column - left];
    if (pass.splits == 1) {
      pass.sums.finish(batch, column, sums);
      continue;
    }
    const int64_t line = batch * pass.shape.length + column;
    for (int term = 0; term < TERMS; term++)
      pass.partial[(line * TERMS + term) * pass.splits + split] = Real(sums[term]);
  }
}

template <class Sums> __global__ void join_splits(const __grid_constant__ column_pass<Sums> pass) {
  if (pass.finishing.is_idle()) return;
  const member self = pass.finishing.template own_member<double>();
  double sums[Sums::TERMS];
  for (int term = 0; term < Sums::TERMS; term++) {
    const auto *partial = pass.partial + (self.row * Sums::TERMS + term) * pass.splits;
    sums[term] =
        sum_of_row<double>(self, [&](piece at) { return lanes<double>{partial[at.first]}; });
  }
  if (self.leads())
    pass.sums.finish(self.row / pass.shape.length, self.row % pass.shape.length, sums);
}

template <class Sums> void queue_column_sums(etude_cuda_job *job, columns shape, const Sums &sums) {
  using Real = typename Sums::Real;
  constexpr int64_t LEAST_ROWS_EACH = 8;
  const int64_t lines = shape.batches * shape.length;
  if (lines == 0) return;

  const int64_t pieces = divide_up(shape.length, WIDTH<Real>);
  const int64_t across = power_of_two_from(pieces, WARP);
  const int64_t down = power_of_two_from(shape.rows, BLOCK / across);
  const int64_t strips = divide_up(pieces, across);
  const int64_t wanted = ENOUGH_THREADS / (shape.batches * strips * BLOCK);
  const int64_t splits = larger(smaller(wanted, shape.rows / (down * LEAST_ROWS_EACH)), 1);
  Real *partial = splits > 1 ? take<Real>(job, lines * Sums::TERMS * splits) : nullptr;

  const column_pass<Sums> pass = {
      shape, across, down, strips, splits, partial, rows_of<double>(lines, splits), sums};
  queue<sum_splits<Sums>>(job, {shape.batches * splits * strips, int(across * down)}, pass);
  if (splits > 1) queue<join_splits<Sums>>(job, pass.finishing.size(), pass);
}

} // namespace etude_cuda

#endif

/* Matrix products. The bias is cuBLASLt's epilogue. An activation is not: there it would skip a
 * rounding and could change the algorithm, so fusing it would change bits. */
#include "cuda/operators/matrices.cuh"

namespace etude_cuda {
namespace {

/* An odd size, such as a vocabulary's, would keep a product off the fast kernels. For a large one,
 * padded copies cost less. */
bool is_worth_padding(const matrices &a, const matrices &y) {
  constexpr int64_t LEAST_SIZE = 64;
  constexpr double LEAST_WORK = 1 << 24;
  return etude_dtype_bytes(etude_dtype(a.data.dtype)) == 2 &&
         smaller(smaller(y.rows, y.columns), a.columns) >= LEAST_SIZE &&
         double(y.rows) * double(y.columns) * double(a.columns) >= LEAST_WORK;
}

} // namespace

void matmul(const call &c) {
  const tensor bias = c.in[2];
  const int last_axis = c.out[0].layout->rank - 1;
  const matrices a = matrices_of(c.in[0]);
  const matrices b = matrices_of(c.in[1]);
  const matrices y = matrices_of(c.out[0]);
  if (c.out[0].numel() == 0) return;
  if (a.columns == 0 && bias.layout) return spread_bias(c.job, c.out[0], bias, last_axis, false);
  if (a.columns == 0) return fill_with_zeros(c.job, c.out[0]);

  /* Only a size along which some operand's elements are neighbours matters. */
  const bool pads = is_worth_padding(a, y);
  const int64_t rows = pads && a.lies_by_columns() ? padded(y.rows) : y.rows;
  const int64_t depth =
      pads && (!a.lies_by_columns() || b.lies_by_columns()) ? padded(a.columns) : a.columns;
  const int64_t columns = pads ? padded(y.columns) : y.columns;
  const bool is_padded = rows != y.rows || columns != y.columns;

  const matrices left = as_operand(c.job, a, rows, depth);
  const matrices right = as_operand(c.job, b, depth, columns);
  const matrices result =
      is_padded ? new_matrices(c.job, c.out[0].dtype(), y.count, rows, columns) : y;
  const char *added = nullptr;
  if (bias.layout)
    added = as_operand(c.job, matrices_in(bias.data(), 1, 1, y.columns), 1, columns).data.address;

  const bool took_bias = multiply(c.job, left, right, result, false, added);
  if (!took_bias) multiply(c.job, left, right, result);
  if (is_padded) copy_matrices(c.job, result, y);
  if (!took_bias) spread_bias(c.job, c.out[0], bias, last_axis, true);
}

} // namespace etude_cuda

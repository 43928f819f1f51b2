#include "cuda/operators/matrices.cuh"

namespace etude_cuda {
namespace {

struct copying {
  matrices from, to;
};

template <class Real> __global__ void copy_rows(const __grid_constant__ copying p) {
  const int64_t pieces = divide_up(p.to.columns, WIDTH<Real>);
  const int64_t line = thread_number() / pieces;
  const int64_t column = (thread_number() - line * pieces) * WIDTH<Real>;
  const int64_t matrix = line / p.to.rows;
  const int64_t row = line - matrix * p.to.rows;
  if (matrix >= p.to.count) return;

  const int given = row < p.from.rows ? piece_at<Real>(column, p.from.columns).count : 0;
  const lanes<Real> values = load_lanes<Real>(p.from.data, p.from.offset(matrix, row, column),
                                              given, p.from.column_stride);
  store_lanes(p.to.data, p.to.offset(matrix, row, column),
              piece_at<Real>(column, p.to.columns).count, values, p.to.column_stride);
}

template <class Real> void copy_as(etude_cuda_job *job, const copying &p) {
  const int64_t pieces = p.to.count * p.to.rows * divide_up(p.to.columns, WIDTH<Real>);
  queue<copy_rows<Real>>(job, grid_of_threads(pieces), p);
}

/* The stride of an axis of size 1 means nothing. */
bool has_dense_rows(const matrices &x) {
  return (x.columns == 1 || x.column_stride == 1) && (x.rows == 1 || x.row_stride >= x.columns);
}

etude_cuda_matrix describe(const matrices &x) {
  const bool by_columns = x.lies_by_columns();
  const matrices by_rows = by_columns ? x.transposed() : x;
  return {by_columns, by_rows.rows == 1 ? by_rows.columns : by_rows.row_stride,
          x.count == 1 ? 0 : x.to_matrix.strides[0]};
}

} // namespace

bool matrices::lies_by_columns() const {
  return !has_dense_rows(*this) && has_dense_rows(transposed());
}

matrices matrices::transposed() const {
  return {data, count, columns, rows, column_stride, row_stride, to_matrix};
}

matrices matrices::part(int64_t first, int64_t taken, int64_t first_row, int64_t taken_rows) const {
  const int64_t skipped = first * to_matrix.strides[0] + first_row * row_stride;
  char *address = data.address + size_t(skipped) * etude_dtype_bytes(etude_dtype(data.dtype));
  return {{address, data.dtype}, taken, taken_rows, columns, row_stride, column_stride, to_matrix};
}

matrices matrices_of(tensor x) {
  const int rows = x.layout->rank - 2;
  const int64_t *strides = x.layout->strides;
  const etude_layout batch = etude_row_major(x.dtype(), rows, x.layout->shape);
  return {x.data(),      etude_numel(&batch), x.size(rows),           x.size(rows + 1),
          strides[rows], strides[rows + 1],   walk_of(batch, strides)};
}

matrices matrices_in(array memory, int64_t count, int64_t rows, int64_t columns) {
  return {memory, count, rows, columns, columns, 1, even_walk(rows * columns)};
}

matrices new_matrices(etude_cuda_job *job, etude_dtype dtype, int64_t count, int64_t rows,
                      int64_t columns) {
  return matrices_in(take_array(job, dtype, count * rows * columns), count, rows, columns);
}

void copy_matrices(etude_cuda_job *job, const matrices &from, const matrices &to) {
  (to.data.dtype == ETUDE_FLOAT64 ? copy_as<double> : copy_as<float>)(job, {from, to});
}

matrices as_operand(etude_cuda_job *job, const matrices &x, int64_t rows, int64_t columns) {
  if (x.lies_by_columns()) return as_operand(job, x.transposed(), columns, rows).transposed();
  if (x.rows == rows && x.columns == columns && x.to_matrix.rank == 1 && has_dense_rows(x))
    return x;
  const matrices copy = new_matrices(job, etude_dtype(x.data.dtype), x.count, rows, columns);
  copy_matrices(job, x, copy);
  return copy;
}

bool multiply(etude_cuda_job *job, const matrices &a, const matrices &b, const matrices &y,
              bool accumulates, const void *bias) {
  /* Some of cuBLASLt's kernels have the batch as a side of their grid. */
  constexpr int64_t MOST_MATRICES = 65528;
  if (y.count > MOST_MATRICES) {
    bool took_bias = true;
    for (int64_t first = 0; first < y.count && took_bias; first += MOST_MATRICES) {
      const auto some = [&](const matrices &x) {
        return x.part(first, smaller(y.count - first, MOST_MATRICES), 0, x.rows);
      };
      took_bias = multiply(job, some(a), some(b), some(y), accumulates, bias);
    }
    return took_bias;
  }
  const etude_cuda_product product = {
      {y.count, y.rows, y.columns, a.columns, etude_dtype(a.data.dtype), etude_dtype(y.data.dtype),
       describe(a), describe(b), describe(y), accumulates},
      a.data.address,
      b.data.address,
      bias,
      y.data.address,
  };
  return etude_cuda_queue_product(job, &product);
}

} // namespace etude_cuda
